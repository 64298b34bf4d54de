"""The two baselines of the positional paper: Monge and Elkan's recursive field matching, on words and on characters.

Each word of one value takes its best score with any word of the other, and the scores are averaged. The higher of the
two directions counts.
"""

from collections.abc import Callable
from statistics import fmean


def _recursive(a: str, b: str, score: Callable[[str, str], float]) -> float:
    these, those = a.split(), b.split()
    if not (these and those):
        return 0.0
    return max(
        fmean(max(score(word, other) for other in others) for word in words)
        for words, others in ((these, those), (those, these))
    )


def on_words(a: str, b: str) -> float:
    """Two words match if one begins the other."""
    return _recursive(a, b, lambda word, other: word.startswith(other) or other.startswith(word))


def on_characters(a: str, b: str) -> float:
    """A word scores the share of its characters that the other has, anywhere."""
    return _recursive(a, b, lambda word, other: sum(map(other.__contains__, word)) / len(word))
