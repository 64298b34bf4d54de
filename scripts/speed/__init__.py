"""Speed and memory, as ratios to Splink in the same run: python -m scripts.speed --help"""
