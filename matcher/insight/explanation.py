"""Why two stored records are in one entity, or are not. docs/explaining.md describes the answer."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from matcher.adaptive.scorer import as_log_odds
from matcher.blocking import find_again
from matcher.compiled import Ints
from matcher.decisions import APART, TOGETHER
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.errors import InvalidRecord
from matcher.insight.search import described
from matcher.judge import Judge
from matcher.keys import first_keys
from matcher.lookup import Name, stored_numbers
from matcher.model import DECIMALS, Account, FieldAccount, WordMatch
from matcher.positional import word_score
from matcher.stock import Stock
from matcher.store import Records
from matcher.tracing import LONGEST_TRACED, align_characters

_MOST_NEAR_MISSES = 12  # unmatched words of each side of a field that are set against each other

REASONS = {
    "linked": "They were linked by hand.",
    "matched": "They matched.",
    "joined_through_others": "Each matched other records of the entity.",
    "unlinked": "They were unlinked by hand.",
    "other_scope": "They are in different scopes.",
    "clean_source": "Their source was declared free of duplicates.",
    "no_shared_key": "They were never compared: they share no word or part of one.",
    "common_keys": "They were never compared: all that they share is too common.",
    "outranked": "They were never compared: other records shared more with the later one.",
    "blank": "One of them holds nothing to compare.",
    "given_names_differ": "Their given names differ, as relatives' do.",
    "born_far_apart": "Their birth dates are a generation apart.",
    "generations_differ": "Their generations differ, as Jr and Sr do.",
    "model_numbers_differ": "Their model numbers differ.",
    "only_a_date": "They agree in nothing but a date.",
    "hopeless": "They differ too much to be scored in full.",
    "below_threshold": "Their score is below the threshold.",
    "not_joined": "They score enough now, but not with the entity as a whole, or not under the model that decided.",
}


def explain(engine: Engine, a: Name, b: Name) -> dict[str, Any]:
    return engine.inspect(partial(_explain, a, b))


def _explain(a: Name, b: Name, desk: Desk) -> dict[str, Any]:
    stock, judge = desk.stock(), desk.judge()
    numbers = stored_numbers(stock, [a, b])
    if numbers[0] == numbers[1]:
        raise InvalidRecord("an explanation is about two different records")
    numbers = numbers[np.argsort(-stock.read(numbers).arrivals)]  # the later one was judged against the earlier
    pair = stock.read(numbers)

    blocking, rivals = _blocking(stock, numbers, pair)
    own_score, score = _scores(desk, numbers[0], np.append(numbers[1], rivals))
    account = judge.scorer.account(pair.bodies)
    ruling = next((ruling for _, other, ruling in desk.decisions.of(numbers[:1]) if other == numbers[1]), None)
    forbidden = "unlinked" if ruling == APART else _forbidden(stock, pair)
    overruled = forbidden or account.overruled
    others, total = account.others, sum(account.others.values(), sum(f.contribution for f in account.fields.values()))
    if judge.scorer.scale == "log_odds" and not overruled:
        others = others | {"rivals": float(as_log_odds(np.array(score))) - total}
        total += others["rivals"]

    threshold = judge.weighting.arrival_threshold(judge.model)
    enough = round(score, DECIMALS) >= threshold
    path = numbers[:0] if enough and blocking == "candidate" else _path(stock, numbers, pair)
    if same_entity := bool(pair.entities[0] == pair.entities[1]):
        reason = "linked" if ruling == TOGETHER else "joined_through_others" if len(path) else "matched"
    elif forbidden or blocking != "candidate":
        reason = forbidden or blocking
    else:
        reason = "not_joined" if enough else overruled or "below_threshold"
    later, earlier = described(pair, stock.names)
    return {
        "later": later,
        "earlier": earlier,
        "same_entity": same_entity,
        "reason": reason,
        "summary": REASONS[reason],
        "through": described(stock.read(path), stock.names),
        "blocking": blocking,
        "model": judge.model.number,
        "threshold": threshold,
        "score": round(score, DECIMALS),
        "own_score": round(own_score, DECIMALS),
        "overruled": overruled,
        "scale": judge.scorer.scale,
        "total": round(total, DECIMALS),
        "fields": _fields(judge, account, later["values"], earlier["values"]),
        "other_contributions": {name: round(part, DECIMALS) for name, part in others.items()},
    }


def _blocking(stock: Stock, numbers: Ints, pair: Records) -> tuple[str, Ints]:
    """How far the earlier record got when the later one arrived, and the other candidates."""
    keys = first_keys(pair.bodies, stock.rules)
    candidates, met = find_again(stock.store, keys.between(0, 1), int(numbers[0]), int(pair.arrivals[0]))
    shared = np.intersect1d(keys.between(0, 1).words.keys, keys.between(1, 2).words.keys)
    if numbers[1] in met:
        how_far = "candidate" if numbers[1] in candidates else "outranked"
    else:
        how_far = "common_keys" if len(shared) else "no_shared_key"
    return how_far, candidates[candidates != numbers[1]]


def _scores(desk: Desk, number: int, candidates: Ints) -> tuple[float, float]:
    """The first candidate's score on its own, and among the others."""
    judge, left = desk.judge(), np.zeros(len(candidates), np.int64)
    bodies = desk.stock().read(np.append(number, candidates)).bodies
    scores = judge.compare(bodies, left, 1 + np.arange(len(candidates))).scores
    scores = desk.decisions.overruled(scores, left + number, candidates, APART, 0)
    return float(scores[0]), float(judge.scorer.among_rivals(scores, left, candidates, False)[0])


def _forbidden(stock: Stock, pair: Records) -> str | None:
    scopes, sources = stock.rules.scopes(pair.bodies), stock.rules.clean_sources(pair.bodies)
    return "other_scope" if scopes[0] != scopes[1] else "clean_source" if sources[0] & sources[1] else None


def _path(stock: Stock, numbers: Ints, pair: Records) -> Ints:
    """The fewest records whose links lead from the later one to the earlier, if both are of one entity."""
    start, goal = numbers.tolist()
    neighbours = defaultdict(list)
    if pair.entities[0] == pair.entities[1]:
        for one, other in stock.store.read_links(pair.entities[:1].copy()).values.reshape(-1, 2).tolist():
            neighbours[one].append(other)
            neighbours[other].append(one)
    onward, queue = {goal: goal}, [goal]
    for record in queue:
        for neighbour in neighbours[record]:
            if neighbour not in onward:
                onward[neighbour] = record
                queue.append(neighbour)
    path = []
    while (start := onward.get(start, goal)) != goal:
        path.append(start)
    return np.array(path, np.int64)


def _fields(judge: Judge, account: Account, *both: dict[str, list[str]]) -> dict[str, Any]:
    """Every field of either record, under the later one's name for it. One that was not compared adds nothing."""
    numbers = dict(zip(judge.names, judge.scorer.synonyms.tolist(), strict=True))
    labels = {numbers[name]: name for values in reversed(both) for name in values}
    fields = {}
    for number, label in sorted(labels.items()):
        similarity, contribution, words = account.fields.get(number, FieldAccount(None, 0.0, []))
        later, earlier = ([v for name in values if numbers[name] == number for v in values[name]] for values in both)
        fields[label] = {
            "later": later,
            "earlier": earlier,
            "similarity": similarity and round(similarity, DECIMALS),
            "contribution": round(contribution, DECIMALS),
            "words": [_word(match, labels) for match in _with_near_misses(words)],
        }
    return fields


def _with_near_misses(matches: Sequence[WordMatch]) -> list[WordMatch]:
    """Set unmatched words beside the likest unmatched word of the other record, to show what they fell short by."""
    lefts = [match.left for match in matches if not match.way and match.left]
    rights = [match.right for match in matches if not match.way and match.right]
    missed = []
    for place, word in enumerate(lefts):
        others = rights[:_MOST_NEAR_MISSES] if place < _MOST_NEAR_MISSES else []
        scores = [word_score(word[:LONGEST_TRACED], other[:LONGEST_TRACED]) for other in others]
        missed.append(WordMatch(word, rights.pop(scores.index(max(scores))) if scores else None))
    return [*(match for match in matches if match.way), *missed, *(WordMatch(None, word) for word in rights)]


def _word(match: WordMatch, labels: dict[int, str]) -> dict[str, Any]:
    left, right, way, likeness, elsewhere = match
    word: dict[str, Any] = {"later": left, "earlier": right, "match": way, "likeness": round(likeness, DECIMALS)}
    if elsewhere is not None:
        word["other_field"] = labels[elsewhere]
    if left and right and way not in ("equal", "acronym") and max(len(left), len(right)) <= LONGEST_TRACED:
        word["positional"] = align_characters(left, right)
    return word
