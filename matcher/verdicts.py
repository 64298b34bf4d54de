"""When a record, or a group of records, matches an entity as a whole."""

from typing import NamedTuple

from matcher.compiled import Flags, Floats, Ints, inner

_BEST_SHARE = 0.3
# Joining two entities is a larger mistake than misplacing one record. A margin is part of the way up to 1.
_GROUP_MARGIN, _BRIDGE_MARGIN = 0.5, 0.98


class Ballots(NamedTuple):
    """For each candidate of each row. A row's candidates are in order of falling score."""

    scores: Floats
    agreements: Floats  # its own score with the row's first candidate
    accepted: Flags  # filled in as the rows are applied
    threshold: float
    whole_entities: bool


@inner
def linkage(best: float, mean: float, smaller_size: int, threshold: float) -> float:
    """The score of two groups, from those of their pairs. An exact copy, or a person's link, decides alone."""
    if best >= 1:
        return best
    if mean < (threshold + _GROUP_MARGIN * (1 - threshold)) * (1 - 1 / smaller_size):
        return 0.0
    return _BEST_SHARE * best + (1 - _BEST_SHARE) * mean


@inner
def entity_passes(ballots: Ballots, entities: Ints, nodes: Ints, first: int, end: int, at: int, bridging: bool) -> bool:
    """Whether a row matches the entity of the candidate `at`, its best among those from `first` to `end`.

    A record that has joined one entity may fit another only because it says little. So to be `bridging` them, the
    second must also match the first.
    """
    total = agreement = 0.0
    count = matching = 0
    for i in range(at, end):
        if entities[nodes[i]] == entities[nodes[at]]:
            total += ballots.scores[i]
            count += 1
            if ballots.scores[i] >= ballots.threshold:
                agreement += ballots.agreements[i]
                matching += 1
    if bridging:
        least = ballots.threshold + _BRIDGE_MARGIN * (1 - ballots.threshold)
        return bool(ballots.accepted[first] and min(agreement / matching, total / count) >= least)
    return linkage(ballots.scores[at], total / count, 1, ballots.threshold) >= ballots.threshold
