"""One pair's alignment, read back as words."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from matcher.adaptive import alignment
from matcher.adaptive.alignment import WAY_BITS
from matcher.adaptive.lens import View
from matcher.model import WordMatch
from matcher.ragged import Ragged

_WAYS = {
    alignment.BY_NICKNAME: "nickname",
    alignment.BY_INITIAL: "initial",
    alignment.BY_STEM: "stem",
    alignment.BY_PART: "part",
    alignment.BY_TYPO: "typo",
    alignment.BY_POSITION: "positional",
    alignment.BY_ACRONYM: "acronym",
}


def word_matches(view: View, pinned: Collection[int]) -> dict[int, list[WordMatch]]:
    """By field. The view holds two records, and has just described them. A `pinned` field is compared as a whole."""
    text, work = view.tidy.text, view.work
    words = text._replace(value_starts=np.arange(len(text.word_starts))).strings()
    fields = text.value_fields[Ragged(text.breaks, text.value_starts).owners].tolist()
    first_right = text.value_starts[text.record_starts[1]]
    equals: dict[tuple[bool, int, int | None], int] = {}  # by side and term, within a field and anywhere
    for at, term in enumerate(view.terms.ids.tolist()):
        for field in (fields[at], None):
            equals.setdefault((at >= first_right, term, field), at)

    matches, shown = defaultdict(list), set()
    for at, (term, likeness, way) in enumerate(
        zip(view.terms.ids.tolist(), work.far.tolist(), work.ways.tolist(), strict=True)
    ):
        field, is_left = fields[at], at < first_right
        if field in pinned or at in shown:
            continue
        partner = equals.get((is_left, term, field), equals.get((is_left, term, None)))
        if partner is None and way:
            partner, name = way >> WAY_BITS, _WAYS[way & (1 << WAY_BITS) - 1]
        else:
            name = "equal" if partner is not None else "respaced"
        other, elsewhere = (None, None) if partner is None else (words[partner], fields[partner])
        if elsewhere == field:
            shown.add(partner)
            elsewhere = None
        left, right = (words[at], other) if is_left else (other, words[at])
        matches[field].append(WordMatch(left, right, name if likeness else None, likeness, elsewhere))
    return matches
