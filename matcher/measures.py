"""Measures that a user can pin to a field. Each takes two normalised values, and answers from 0 to 1."""

from collections.abc import Callable

from rapidfuzz import distance, fuzz


def _positional(a: str, b: str) -> float:
    from matcher.positional import field_score  # settings are checked before numba is imported

    return field_score(a, b)


MEASURES: dict[str, Callable[[str, str], float]] = {
    "exact": lambda a, b: float(a == b),
    "positional": _positional,
    "levenshtein": distance.Levenshtein.normalized_similarity,
    "hamming": distance.Hamming.normalized_similarity,
    "jaro_winkler": distance.JaroWinkler.normalized_similarity,
    "token_set": lambda a, b: fuzz.token_set_ratio(a, b) / 100,
}
