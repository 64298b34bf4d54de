"""Answers about a store that change nothing in it: its profile, searches, explanations and the best measures."""
