"""Numbered models, and what the engine asks of a weighting that makes and applies them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from matcher.compiled import Floats, Ints
from matcher.ragged import Ragged

if TYPE_CHECKING:
    from matcher.stock import Stock

DECIMALS = 4  # scores are compared as they are published


@dataclass(frozen=True)
class Model:
    """Model 0 comes before any profile, and has no weights."""

    number: int = 0
    made_at: int = 0  # arrivals when its sample was fixed
    weights: dict[str, float] = field(default_factory=dict)  # each field's share; they add up to 1
    kinds: dict[str, str] = field(default_factory=dict)  # adaptive weighting only
    scores: dict[str, float] = field(default_factory=dict)  # the paper's weighting only


class Evidence(NamedTuple):
    """Why some pairs scored as they did. Pair i has the fields at `starts[i]:starts[i + 1]`."""

    starts: Ints
    fields: Ints
    similarities: Floats
    contributions: Floats

    @classmethod
    def stacked(cls, parts: Sequence["Evidence"]) -> "Evidence":
        if len(parts) == 1:
            return parts[0]
        fields, starts = Ragged.stacked([Ragged(part.fields, part.starts) for part in parts])
        _, _, similarities, contributions = zip(*parts, strict=True)
        return cls(starts, fields, np.concatenate(similarities), np.concatenate(contributions))


class Scored(NamedTuple):
    scores: Floats  # from 0 to 1
    explain: Callable[[Ints], Evidence]  # for some of the pairs


class WordMatch(NamedTuple):
    """A word of either record, or one of each."""

    left: str | None
    right: str | None
    way: str | None = None  # in which they match, if they do
    likeness: float = 0
    elsewhere: int | None = None  # the field of one of them, if it is another


class FieldAccount(NamedTuple):
    similarity: float | None  # None unless both records have the field
    contribution: float
    words: list[WordMatch]


class Account(NamedTuple):
    """One pair's own score, in parts that add up to it on the scorer's scale."""

    fields: dict[int, FieldAccount]  # by the number that they are compared as
    others: dict[str, float]
    overruled: str | None  # the rule that made the score 0 or 1 instead


class Scorer(Protocol):
    """One model, ready to use."""

    scale: str  # "log_odds" or "score"
    synonyms: Ints  # by field number, the field that each is compared as
    placeholders: Ints  # the stream's own, as `tidy` takes them

    def compare(self, bodies: Ragged, left: Ints, right: Ints) -> Scored:
        """Score each pair of bodies on its own."""

    def account(self, bodies: Ragged) -> Account:
        """For two bodies."""

    def among_rivals(self, scores: Floats, left: Ints, right: Ints, both_sides: bool) -> Floats:
        """Final scores, given all pairs of the `left` records and, with `both_sides`, of the `right` ones too."""


class Weighting(Protocol):
    threshold: float
    possible_from: float  # a best score from here up is worth a look
    whole_entities: bool  # a record must match an entity as a whole, not just one of its records

    def arrival_threshold(self, model: Model) -> float:
        """What an arrival must score under this model. A revisit asks only for `threshold`."""

    def early_model_after(self, arrivals: int, widened_at: int) -> int:
        """When the next model is due for the stream's youth or its new fields, whatever the settings say."""

    def lead(self, arrivals: int, widened_at: int) -> int:
        """How many arrivals a model that is due now may wait before it takes force."""

    def revisits_at(self, arrivals: int) -> bool:
        """Whether a model made now is applied to the stored records too."""

    def next_model(self, stock: "Stock") -> tuple[Model, bytes]:
        """The model that follows the one in the state, and the profile to store with it."""

    def scorer(self, model: Model, profile: bytes, names: Sequence[str]) -> Scorer: ...
