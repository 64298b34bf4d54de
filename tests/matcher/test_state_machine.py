"""Any sequence of operations keeps the invariants."""

import random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from matcher import Deduplicator, InvalidDecision, NotStored
from tests.people import as_sets, folded, person

PEOPLE = [person(random.Random(seed)) for seed in range(3)]
BLENDS = [{name: f"{a[name]} {b[name]}" for name in a} for a in PEOPLE for b in PEOPLE if a is not b]
CONTENTS = st.sampled_from([*PEOPLE, *PEOPLE, *BLENDS, *(each | {"phone": "", "street": ""} for each in PEOPLE)])
IDS = st.sampled_from("abcdefghij")


class Operations(RuleBasedStateMachine):
    """A twin takes each batch one record at a time, and must give the same events."""

    @initialize(weighting=st.sampled_from(["adaptive", "paper"]), contents=st.lists(CONTENTS, min_size=6, max_size=6))
    def start(self, weighting, contents):
        self.whole, self.twin = Deduplicator(weighting=weighting), Deduplicator(weighting=weighting)
        self.stored, self.decisions, self.events, self.entities, self.highest = {}, {}, [], set(), 0
        self.send(list(zip("abcdef", contents, strict=True)))

    def both(self, operation, *arguments):
        events = getattr(self.whole, operation)(*arguments)
        assert getattr(self.twin, operation)(*arguments) == events
        self.events += events

    def forget(self, record_id):
        self.stored.pop(record_id, None)
        self.decisions = {pair: linked for pair, linked in self.decisions.items() if record_id not in pair}

    def stored_ids(self, data, count):
        return data.draw(st.lists(st.sampled_from(sorted(self.stored)), min_size=count, max_size=count, unique=True))

    @rule(changes=st.lists(st.tuples(IDS, CONTENTS | CONTENTS | st.none()), min_size=1, max_size=5))
    def send(self, changes):
        """Adds, updates and deletion messages."""
        records = [{"id": record_id, **(content or {"_deleted": True})} for record_id, content in changes]
        events = self.whole.add(records)
        assert [event for record in records for event in self.twin.add([record])] == events
        self.events += events
        for record_id, content in changes:
            if content:
                self.stored[record_id] = content
            else:
                self.forget(record_id)

    @rule(record_id=IDS)
    def delete(self, record_id):
        self.both("delete", [record_id])
        self.forget(record_id)

    @precondition(lambda self: len(self.stored) > 1)
    @rule(data=st.data())
    def link(self, data):
        self.decide(frozenset(self.stored_ids(data, 2)), True)

    @precondition(lambda self: len(self.stored) > 1)
    @rule(data=st.data())
    def unlink(self, data):
        self.decide(frozenset(self.stored_ids(data, 2)), False)

    def decide(self, pair, linked):
        decisions, operation = self.decisions | {pair: linked}, "link" if linked else "unlink"
        groups = {record_id: {record_id} for record_id in self.stored}
        for a, b in (pair for pair, linked in decisions.items() if linked):
            groups |= dict.fromkeys(joined := groups[a] | groups[b], joined)
        if any(pair <= groups[min(pair)] for pair, linked in decisions.items() if not linked):
            with pytest.raises(InvalidDecision):
                getattr(self.whole, operation)(*sorted(pair))
        else:
            self.both(operation, *sorted(pair))
            self.decisions = decisions

    @rule()
    def replay(self):
        assert self.whole.add({"id": record_id, **content} for record_id, content in self.stored.items()) == []

    @rule()
    def rescore(self):
        self.both("rescore")

    @invariant()
    def the_events_tell_the_store(self):
        groups, state = as_sets(self.whole.groups()), self.whole._engine.store.read_state()
        assert folded(self.events) == groups
        assert sorted(record_id for group in groups.values() for _, record_id in group) == sorted(self.stored)
        assert (state.records, state.entities) == (len(self.stored), len(groups))
        assert [event["sequence"] for event in self.events] == list(range(1, state.sequence + 1))
        assert all(event.get("duplicate_of") != event["record_id"] for event in self.events)

    @invariant()
    def decisions_hold(self):
        entity = {record_id: entity for entity, group in self.whole.groups().items() for _, record_id in group}
        assert {pair: len({entity[each] for each in pair}) == 1 for pair in self.decisions} == self.decisions

    @invariant()
    def entities_are_found_by_their_ids(self):
        groups, state = self.whole.groups(), self.whole._engine.store.read_state()
        for entity in (f"e{number}" for number in range(1, state.next_entity + 1)):
            if entity in groups:
                records = self.whole.entity(entity)["records"]
                assert [(record["source"], record["record_id"]) for record in records] == groups[entity]
            else:
                with pytest.raises(NotStored):
                    self.whole.entity(entity)

    @invariant()
    def no_entity_id_comes_back(self):
        now = {int(entity[1:]) for entity in self.whole.groups()}
        assert all(entity > self.highest for entity in now - self.entities)
        self.entities, self.highest = now, max([self.highest, *now])


TestOperations = Operations.TestCase
TestOperations.settings = settings(
    max_examples=40, stateful_step_count=30, deadline=None, derandomize=True, database=None
)
