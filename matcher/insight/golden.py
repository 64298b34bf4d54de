"""One record for an entity: in each field, the value that most of its records support."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from matcher.batch import FULL_ROWS
from matcher.bodies import lone_values
from matcher.compiled import Ints
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.insight.search import described
from matcher.judge import Judge
from matcher.membership import members_of
from matcher.text import normalise
from matcher.tidy import tidy

Record = dict[str, Any]  # as `described` gives it
Golden = dict[str, dict[str, Any]]  # by field: the `values`, their `source` and `record_id`, and their `support`
_Votes = list[tuple[list[str], Record]]


def golden_records(judge: Judge, entities: list[list[Record]]) -> list[Golden]:
    """Each entity's records are oldest first. Fields that are compared as one are chosen as one."""
    usual_names = {name: judge.names[number] for name, number in zip(judge.names, judge.scorer.synonyms, strict=True)}
    polls: list[defaultdict[str, _Votes]] = [defaultdict(list) for _ in entities]
    for poll, records in zip(polls, entities, strict=True):
        for record in records:
            for name, values in record["values"].items():
                poll[usual_names[name]].append((values, record))
    contested = (votes for poll in polls for votes in poll.values() if _differ(votes))
    spellings = list({" ".join(values): None for votes in contested for values, _ in votes})
    tidied = tidy(normalise(lone_values(spellings)), np.zeros(1, np.bool_), judge.scorer.placeholders)
    meanings = dict(zip(spellings, tidied.fingerprints.tolist(), strict=True))
    return [{name: _elect(votes, meanings) for name, votes in poll.items()} for poll in polls]


def _differ(votes: _Votes) -> bool:
    return len(votes) > 1 and [values for values, _ in votes].count(votes[0][0]) < len(votes)


def _elect(votes: _Votes, meanings: dict[str, int]) -> dict[str, Any]:
    """Spellings that normalise alike vote together, and placeholders, whose meaning is 0, come last.

    The commonest spelling of the winner is taken. Of equals, it is the oldest record's.
    """
    (values, record), support = votes[0], len(votes)
    if _differ(votes):
        spelled = [" ".join(values) for values, _ in votes]
        by_spelling, by_meaning = Counter(spelled), Counter(map(meanings.get, spelled))
        best = max(by_spelling, key=lambda text: (meanings[text] != 0, by_meaning[meanings[text]], by_spelling[text]))
        (values, record), support = votes[spelled.index(best)], by_meaning[meanings[best]]
    return {"values": values, "source": record["source"], "record_id": record["record_id"], "support": support}


def all_golden_records(engine: Engine) -> Iterator[list[tuple[list[Record], Golden]]]:
    """Every entity's records and its golden record, a page at a time, by the age of their first records."""
    given: set[int] = set()  # entities of several records

    def page(numbers: Ints, desk: Desk) -> list[tuple[list[Record], Golden]]:
        entities = dict.fromkeys(engine.store.read_records(numbers).entities.tolist())
        fresh = np.array([entity for entity in entities if entity and entity not in given], np.int64)
        members = members_of(engine.store, fresh)
        records = described(engine.store.read_records(members.values), desk.names)
        groups = [records[start:end] for start, end in pairwise(members.starts.tolist())]
        given.update(fresh[members.lengths > 1].tolist())
        return list(zip(groups, golden_records(desk.judge(), groups), strict=True))

    count = engine.store.read_state().next_record
    for start in range(0, count, FULL_ROWS):
        yield engine.inspect(partial(page, np.arange(start, min(start + FULL_ROWS, count))))
