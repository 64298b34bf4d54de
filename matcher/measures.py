"""The catalogue of similarity measures: those that Andrzejewski et al. compare, and a few more.

docs/measures.md says which library each comes from. Settings are checked against this module before the slow
libraries are imported, so those are imported on first use.
"""

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache, partial
from typing import Any, NamedTuple

from rapidfuzz import distance, fuzz, process

from matcher.paper.recursive import on_characters, on_words

Similarity = Callable[[str, str], float]

# The characters that are compared, as most measures take quadratic time.
_LONG, _SHORT = 2_000, 120


class Measure(NamedTuple):
    """From 0 to 1, whichever value comes first. An empty value scores 0, and equal ones score 1."""

    similarity: Similarity
    most_characters: int | None = _LONG

    def __call__(self, a: str, b: str) -> float:
        a, b = sorted((a[: self.most_characters], b[: self.most_characters]))
        return 0.0 if not a else 1.0 if a == b else min(max(float(self.similarity(a, b)), 0.0), 1.0)


@cache
def _algorithm(name: str, **options: Any) -> Any:
    import textdistance

    return getattr(textdistance, name)(**options)


def _textdistance(name: str, most_characters: int = _LONG, **options: Any) -> Measure:
    def similarity(a: str, b: str) -> float:
        too_short = min(len(a), len(b)) < options.get("qval", 1)  # it would divide by zero
        return 0.0 if too_short else float(_algorithm(name, **options).normalized_similarity(a, b))

    return Measure(similarity, most_characters)


def _positional(a: str, b: str) -> float:
    from matcher.positional import field_score

    return field_score(a, b)


def _padded_ngrams(size: int, a: str, b: str) -> float:
    padding = "\0" * (size - 1)
    return float(_algorithm("Jaccard", qval=size)(padding + a + padding, padding + b + padding))


def _longest_alignment(a: str, b: str) -> float:
    """A small discount on insertions and deletions counts the most that a best alignment can have."""
    edits, cost = distance.Levenshtein.distance(a, b), len(a) + len(b) + 1
    gaps = cost * edits - distance.Levenshtein.distance(a, b, weights=(cost - 1, cost - 1, cost))
    return 1 - 2 * edits / (len(a) + len(b) + gaps)


def _monge_elkan(size: int | None, a: str, b: str) -> float:
    """Over n-grams, or else words. textdistance's own divides by their number twice."""
    parts = [
        [value[at : at + size] for at in range(max(len(value) - size, 0) + 1)] if size else value.split() or [value]
        for value in (a, b)
    ]
    scores = process.cdist(*parts, scorer=distance.OSA.normalized_similarity)
    return float(scores.max(axis=0).mean() + scores.max(axis=1).mean()) / 2


MEASURES = {
    "exact": Measure(lambda a, b: 0.0, None),
    "hamming": Measure(distance.Hamming.normalized_similarity),
    "prefix": Measure(distance.Prefix.normalized_similarity),
    # Edits
    "levenshtein": Measure(distance.Levenshtein.normalized_similarity),
    "levenshtein_longest": Measure(_longest_alignment),
    "damerau_levenshtein": Measure(distance.OSA.normalized_similarity),
    "indel": Measure(distance.Indel.normalized_similarity),
    "editex": _textdistance("Editex", _SHORT),
    # The Jaro family
    "jaro": Measure(distance.Jaro.normalized_similarity),
    "jaro_winkler": Measure(distance.JaroWinkler.normalized_similarity),
    "strcmp95": _textdistance("StrCmp95", _SHORT),
    # Bags and sets of characters or n-grams
    "jaccard": _textdistance("Jaccard"),
    **{f"jaccard_{size}gram": _textdistance("Jaccard", qval=size, as_set=True) for size in (1, 2, 3)},
    **{f"{size}gram": Measure(partial(_padded_ngrams, size)) for size in (1, 2, 3)},
    "cosine": _textdistance("Cosine"),
    **{f"cosine_{size}gram": _textdistance("Cosine", qval=size) for size in (2, 3)},
    "sorensen": _textdistance("Sorensen", as_set=True),
    "sorensen_dice": _textdistance("Sorensen"),
    "tversky": _textdistance("Tversky"),
    "overlap": _textdistance("Overlap"),
    "bag": _textdistance("Bag"),
    # Subsequences
    "lcs_sequence": Measure(distance.LCSseq.normalized_similarity),
    "lcs_substring": _textdistance("LCSStr", _SHORT),
    "ratcliff_obershelp": _textdistance("RatcliffObershelp", _SHORT),
    "sequence_matcher": Measure(lambda a, b: SequenceMatcher(None, a, b).ratio(), _SHORT),
    # Alignments
    "needleman_wunsch": _textdistance("NeedlemanWunsch", _SHORT),
    "smith_waterman": _textdistance("SmithWaterman", _SHORT),
    "gotoh": _textdistance("Gotoh", _SHORT),
    # Compression
    "square_root": _textdistance("SqrtNCD"),
    "bz2": _textdistance("BZ2NCD"),
    "lzma": _textdistance("LZMANCD"),
    "zlib": _textdistance("ZLIBNCD"),
    # Part by part
    "monge_elkan": Measure(partial(_monge_elkan, None)),
    **{f"monge_elkan_{size}gram": Measure(partial(_monge_elkan, size), _SHORT) for size in (4, 6, 7, 10)},
    "token_set": Measure(lambda a, b: fuzz.token_set_ratio(a, b) / 100),
    "positional": Measure(_positional),
    "recursive_words": Measure(on_words, _SHORT),
    "recursive_characters": Measure(on_characters, _SHORT),
}
