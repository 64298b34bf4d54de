"""The weighting of the positional paper."""
