"""Pairs of stored bodies as the networks' inputs, seen through one census and the user's pins."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from matcher.adaptive.alignment import Pins, new_alignment
from matcher.adaptive.census import TRAITS, Census
from matcher.adaptive.features import Features, describe
from matcher.adaptive.placeholders import Placeholders
from matcher.adaptive.sieve import UNSEEN, new_mesh
from matcher.adaptive.terms import terms_of
from matcher.bodies import names_used, renamed
from matcher.compiled import Floats, Ints
from matcher.cores import in_parts
from matcher.kinds import KINDS, NAME_KINDS, hinted_kind
from matcher.lexicon import lexicon
from matcher.measures import MEASURES
from matcher.ragged import Ragged, distinct
from matcher.rules import Rules
from matcher.settings import Settings
from matcher.table import new_table
from matcher.text import Text, normalise
from matcher.tidy import tidy

FIELD_FACTS = len(KINDS) + TRAITS + 1
_VALUES_AT_ONCE = 8_000  # keeps the figures in the processor's cache


class Lens:
    """A field has a slot: its own if the census knows it, or else one for all such fields of its kind."""

    def __init__(
        self, census: Census, names: Sequence[str], settings: Settings, synonyms: Ints, placeholders: Placeholders
    ) -> None:
        self.census, self._settings, self.placeholders = census, settings, placeholders
        self.synonyms = np.append(synonyms, np.arange(len(synonyms), len(names)))
        self._renames = bool((self.synonyms != np.arange(len(names))).any())
        known = dict(zip(census.fields.tolist(), range(len(census.fields)), strict=True))
        self.slots = np.array(
            [
                known[number] if number in known else len(known) + KINDS.index(self._kind_by_name(name))
                for number, name in enumerate(names)
            ],
            np.int64,
        )
        slot_kinds = np.concatenate([census.kinds, np.arange(len(KINDS))])
        self.kinds = slot_kinds[self.slots]
        self.factors: Floats = np.array([settings.field_weight.get(name, 1.0) for name in names], np.float64)
        self.skipped = Rules(settings, names).uncompared | (self.kinds == KINDS.index("ignored")) | (self.factors == 0)
        self.mesh = new_mesh(np.where(self.skipped, UNSEEN, self.slots), slot_kinds, placeholders.signatures)
        self.named = np.isin(self.kinds, [KINDS.index(kind) for kind in NAME_KINDS])
        self.counts = new_table(census.common_keys, census.common_counts)
        self.measures = {
            n: settings.field_measure[name] for n, name in enumerate(names) if name in settings.field_measure
        }
        self.columns = np.full(len(names), -1)  # of each field among those
        self.columns[list(self.measures)] = range(len(self.measures))
        self.word_threshold = float(settings.word_threshold)

        self.field_facts = np.zeros((len(slot_kinds), FIELD_FACTS), np.float32)
        self.field_facts[np.arange(len(slot_kinds)), slot_kinds] = 1
        self.field_facts[: len(known), len(KINDS) : -1] = census.traits
        self.field_facts[len(known) :, -1] = 1
        sampled, entities, stored = census.sizes + 1
        sizes = [np.log(stored) / 10, np.log(entities) / 10, np.log(stored / sampled) / 4, 4 / (stored + 4)]
        self.stream_facts = np.array(sizes, np.float32)

    def aligned(self, bodies: Ragged) -> Ragged:
        """With one field for all its synonyms. The sieve and `View` take bodies in this form."""
        return renamed(bodies, self.synonyms)

    def own_fields(self, bodies: Ragged, records: Ints, fields: Ints) -> Ints:
        """What each of these records, as it is stored, calls the aligned field beside it."""
        if not self._renames:
            return fields
        rows, own = names_used(bodies)
        values = np.diff(rows, prepend=-1) == 0
        keys, firsts = np.unique((rows * len(self.synonyms) + self.synonyms[own])[values], return_index=True)
        return np.asarray(own[values][firsts[keys.searchsorted(records * len(self.synonyms) + fields)]])

    def _kind_by_name(self, name: str) -> str:
        hint = hinted_kind(name)
        return self._settings.field_kind.get(name) or (hint if hint and hint != "ignored" else "word")


class View:
    """The pairs of bodies `left[i]` and `right[i]`, through a lens. One thread at a time may use it."""

    def __init__(self, lens: Lens, bodies: Ragged, left: Ints, right: Ints) -> None:
        used, places = distinct(np.concatenate([left, right]))
        self.left, self.right = places[: len(left)], places[len(left) :]
        self._lens, text = lens, normalise(bodies.take(used))
        self.tidy = tidy(text, lens.skipped, lens.placeholders.table)
        self._pinned_values = [column_of(text, field) for field in lens.measures]
        self.terms = terms_of(self.tidy, lens.counts, float(lens.census.sizes[1]))
        self.work = new_alignment(len(self.tidy.hashes), lexicon(), lens.word_threshold)

    @property
    def fingerprints(self) -> tuple[Ints, Ints]:
        return self.tidy.fingerprints[self.left], self.tidy.fingerprints[self.right]

    def features(self, page: slice = slice(None)) -> Features:
        left, right = self.left[page], self.right[page]
        similarities = np.zeros((len(left), len(self._pinned_values)))
        for column, (measure, values) in enumerate(zip(self._lens.measures.values(), self._pinned_values, strict=True)):
            similarities[:, column] = [
                MEASURES[measure](a, b) for a, b in zip(values[left], values[right], strict=True)
            ]
        pins = Pins(self._lens.named, self._lens.columns, similarities)
        return describe(self.tidy, self.terms, self.work, pins, left, right)

    def pages(self) -> Iterable[slice]:
        """Runs of pairs whose features are small enough to make at once."""
        if len(self.left) * len(self.tidy.shapes) <= _VALUES_AT_ONCE:
            return [slice(None)]
        sizes = np.diff(self.tidy.text.record_starts)
        pages = (sizes[self.left] + sizes[self.right]).cumsum() // (2 * _VALUES_AT_ONCE)
        bounds = [*np.flatnonzero(np.diff(pages, prepend=-1)).tolist(), len(pages)]
        return (slice(*span) for span in pairwise(bounds))


def features_of(lens: Lens, bodies: Ragged, left: Ints, right: Ints) -> Features:
    parts = in_parts(len(left), lambda first, end: View(lens, bodies, left[first:end], right[first:end]).features())
    return Features.stacked(parts) if len(parts) > 1 else parts[0]


def column_of(text: Text, field: int) -> NDArray[np.object_]:
    """Each record's normalised text in one field."""
    alone = text.without(np.arange(max(field, text.value_fields.max(initial=0)) + 1) != field)
    strings = alone.strings()
    return np.array([" ".join(strings[start:end]) for start, end in pairwise(alone.record_starts.tolist())], object)
