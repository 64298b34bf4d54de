"""The score of a pair of records: the sum of their field scores times the fields' weights."""

import numpy as np

from matcher.compiled import Flags, Floats, Ints, inner, integer, kernel, table_size
from matcher.model import DECIMALS, Account, Evidence, FieldAccount, Scored
from matcher.positional import Marks, compare_values, new_marks
from matcher.ragged import Ragged, same_values
from matcher.text import Text, hash_chars, normalise, value_span
from matcher.tidy import NO_PLACEHOLDERS
from matcher.tracing import match_values

# The positional algorithm takes quadratic time. In a field with more characters than this, words must be equal.
LONG_FIELD = 2_000
_PRECISION = 10.0**DECIMALS


class PaperScorer:
    scale, placeholders = "score", NO_PLACEHOLDERS

    def __init__(self, weights: Floats, skipped: Flags, word_threshold: float, floor: float) -> None:
        """`weights` and `skipped` are indexed by field number. Pairs below the `floor` score 0."""
        self._weights, self._skipped, self.synonyms = weights, skipped, np.arange(len(weights))
        self._word_threshold, self._floor = float(word_threshold), float(floor)

    def compare(self, bodies: Ragged, left: Ints, right: Ints) -> Scored:
        text = normalise(bodies).without(self._skipped)
        scores, starts, fields, similarities, weights = _compare(
            text, left, right, self._weights, self._word_threshold, self._floor
        )

        def explain(pairs: Ints) -> Evidence:
            rows, own_starts = Ragged(np.arange(starts[-1]), starts).take(pairs)
            return Evidence(own_starts, fields[rows], similarities[rows], similarities[rows] * weights[rows])

        return Scored(scores, explain)

    def account(self, bodies: Ragged) -> Account:
        pair, text = (np.array([0]), np.array([1])), normalise(bodies).without(self._skipped)
        _, (_, count), fields, similarities, weights = _compare(text, *pair, self._weights, self._word_threshold, 0.0)
        values: list[dict[int, list[str]]] = [{}, {}]
        for at, (field, value) in enumerate(zip(text.value_fields.tolist(), text.strings(), strict=True)):
            values[int(at >= text.record_starts[1])].setdefault(field, []).append(value)
        accounts = {}
        for field, similarity, weight in zip(fields[:count].tolist(), similarities, weights, strict=False):
            left, right = values[0][field], values[1][field]
            long = max(len("".join(side).replace(" ", "")) for side in (left, right)) > LONG_FIELD
            words = [] if long else match_values(left, right, self._word_threshold)
            accounts[field] = FieldAccount(float(similarity), float(similarity * weight), words)
        below_floor = sum(account.contribution for account in accounts.values()) and not self.compare(bodies, *pair)[0]
        return Account(accounts, {}, "hopeless" if below_floor else None)

    def among_rivals(self, scores: Floats, left: Ints, right: Ints, both_sides: bool) -> Floats:
        return scores


@inner
def _field_end(text: Text, value: int, end: int, field: int) -> int:
    while value < end and text.value_fields[value] == field:
        value += 1
    return value


@inner
def _next_field(text: Text, a: int, a_end: int, b: int, b_end: int) -> tuple[int, int, int]:
    """The next field that either record has, and where its values end in each."""
    from_a = b == b_end or (a < a_end and text.value_fields[a] < text.value_fields[b])
    field = text.value_fields[a if from_a else b]
    return field, _field_end(text, a, a_end, field), _field_end(text, b, b_end, field)


@inner
def _char_span(text: Text, value: int, end: int) -> tuple[int, int]:
    return text.word_starts[text.value_starts[value]], text.word_starts[text.value_starts[end]]


@inner
def _survey(text: Text, a: int, a_end: int, b: int, b_end: int, weights: Floats) -> tuple[int, float, bool]:
    """How many fields either record has, their total weight, and whether the records are the same in all."""
    count, weight, same = 0, 0.0, True
    while a < a_end or b < b_end:
        field, a_next, b_next = _next_field(text, a, a_end, b, b_end)
        count += 1
        weight += weights[field]
        if same:
            (a_start, a_stop), (b_start, b_stop) = _char_span(text, a, a_next), _char_span(text, b, b_next)
            same = same_values(text.chars, a_start, a_stop, b_start, b_stop)
        a, b = a_next, b_next
    return count, weight, same


@kernel
def _equal_words(text: Text, a: int, a_end: int, b: int, b_end: int) -> float:
    """The field score of two ranges of words when only equal words match, in linear time."""
    mask = table_size(a_end - a) - 1
    hashes, unmatched = np.zeros(mask + 1, np.int64), np.zeros(mask + 1, np.int64)
    matched = 0
    for i in range(a_end - a + b_end - b):
        in_a = a + i < a_end
        word = a + i if in_a else b + a + i - a_end
        key = hash_chars(text.chars, text.word_starts[word], text.word_starts[word + 1]) | 1
        at = (key >> 1) & mask
        while hashes[at] and hashes[at] != key:
            at = (at + 1) & mask
        if in_a:
            hashes[at] = key
            unmatched[at] += 1
        elif unmatched[at]:
            unmatched[at] -= 1
            matched += 1
    return matched / min(a_end - a, b_end - b)


@inner
def _compare_sets(text: Text, a: int, a_end: int, b: int, b_end: int, word_threshold: float, marks: Marks) -> float:
    """The mean best score of the smaller set's values. A field that is not an array is a set of one."""
    words = text.value_starts
    a_size, b_size = a_end - a, b_end - b
    if a_size > b_size:
        a, a_size, b, b_size = b, b_size, a, a_size
    score = 0.0
    for _ in range(2 if a_size == b_size > 1 else 1):
        total = 0.0
        for i in range(a, a + a_size):
            best = 0.0
            for j in range(b, b + b_size):
                best = max(
                    best, compare_values(text, words[i], words[i + 1], words[j], words[j + 1], word_threshold, marks)
                )
            total += best
        score = max(score, total / a_size)
        a, b = b, a
    return score


@kernel
def _compare(
    text: Text, left: Ints, right: Ints, weights: Floats, word_threshold: float, floor: float
) -> tuple[Floats, Ints, Ints, Floats, Floats]:
    records, words = text.record_starts, text.value_starts
    room = 0
    for pair in range(len(left)):
        room += records[left[pair] + 1] - records[left[pair]]
    scores, starts = np.zeros(len(left), np.float64), np.zeros(len(left) + 1, np.int64)
    fields, similarities, used_weights = (
        np.empty(room, np.int64),
        np.empty(room, np.float64),
        np.empty(room, np.float64),
    )
    marks = new_marks(integer(LONG_FIELD))
    for pair in range(len(left)):
        (a, a_end), (b, b_end) = value_span(text, left[pair]), value_span(text, right[pair])
        field_count, total_weight, same = _survey(text, a, a_end, b, b_end, weights)
        # Copies must score 1 whatever they leave blank, and a model says nothing of fields that it has not weighted.
        equal_weights = same or total_weight == 0
        within_reach = 1.0 if equal_weights else total_weight
        score, count = 0.0, starts[pair]
        while (a < a_end or b < b_end) and within_reach >= floor - 1 / _PRECISION:
            field, a_next, b_next = _next_field(text, a, a_end, b, b_end)
            weight = 1 / field_count if equal_weights else weights[field]
            similarity = 0.0
            if weight and a < a_next and b < b_next:
                (a_start, a_stop), (b_start, b_stop) = _char_span(text, a, a_next), _char_span(text, b, b_next)
                if same_values(text.chars, a_start, a_stop, b_start, b_stop):
                    similarity = 1.0
                elif max(a_stop - a_start, b_stop - b_start) > LONG_FIELD:
                    similarity = _equal_words(text, words[a], words[a_next], words[b], words[b_next])
                else:
                    similarity = _compare_sets(text, a, a_next, b, b_next, word_threshold, marks)
                fields[count], similarities[count], used_weights[count] = field, similarity, weight
                count += 1
            score += weight * similarity
            within_reach -= weight * (1 - similarity)
            a, b = a_next, b_next
        score = np.rint(score * _PRECISION) / _PRECISION
        scores[pair] = score if score >= floor else 0.0
        starts[pair + 1] = count if score >= floor else starts[pair]
    return scores, starts, fields, similarities, used_weights
