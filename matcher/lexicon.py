"""What is known of words before any record is seen: lexicon.toml, and the given names of the nicknames package."""

import tomllib
from functools import cache
from importlib.resources import files
from itertools import combinations
from typing import Any

import numpy as np
from nicknames import NickNamer

from matcher.compiled import Ints, inner, kernel, mix
from matcher.table import new_table
from matcher.text import Text, hash_chars, normalise_strings

# A word's entry is its month's number, if it names one, and these flags.
MONTH = 15
PLACEHOLDER, NO_MAILBOX, LEGAL_FORM, GENERATION, STREET, ORGANISATION, GIVEN_NAME = (16 << bit for bit in range(7))
HONORIFIC = GIVEN_NAME << 1
LEGAL_ENDING = GIVEN_NAME << 2  # the last word of a legal form
LONGEST_PLACEHOLDER = 13  # letters
# The entry of a `name_pair`: one is short for the other, or both are short for a third.
NICKNAME, SIBLING_NICKNAME = 1, 2

_LISTS = {
    "placeholders": PLACEHOLDER,
    "placeholder_mailboxes": NO_MAILBOX,
    "legal_forms": LEGAL_FORM,
    "honorifics": HONORIFIC,
    "streets": STREET,
    "organisations": ORGANISATION,
}


@inner
def name_pair(a: int, b: int) -> int:
    return mix(mix(min(a, b), 1), max(a, b))


@kernel
def _hashes(text: Text) -> Ints:
    bounds = text.word_starts[text.value_starts]
    return np.array([hash_chars(text.chars, bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1)])


@kernel
def _pair_hashes(hashes: Ints, pairs: Ints) -> Ints:
    return np.array([name_pair(hashes[pairs[i, 0]], hashes[pairs[i, 1]]) for i in range(len(pairs))])


@cache
def word_lists() -> dict[str, Any]:
    return tomllib.loads(files("matcher").joinpath("lexicon.toml").read_text("utf-8"))


@cache
def lexicon() -> Ints:
    """A table by the hash of an entry's characters."""
    data = word_lists()
    lists = [(data[name], flag) for name, flag in _LISTS.items()]
    lists += [(names, number) for number, names in enumerate(data["months"], 1)]
    entries = [(entry, value) for listed, value in lists for entry in listed.split(",")]
    entries += [(form.split()[-1], LEGAL_ENDING) for form in data["legal_forms"].split(",")]

    pairs = []
    for listed in data["generations"]:
        alike = listed.split(",")
        pairs += [(a, b, NICKNAME) for a, b in combinations(range(len(entries), len(entries) + len(alike)), 2)]
        entries += [(entry, GENERATION) for entry in alike]

    nicknames = NickNamer().nickname_lookup
    names = sorted(set(nicknames).union(*nicknames.values()))
    places = {name: place for place, name in enumerate(names, len(entries))}
    entries += [(name, GIVEN_NAME) for name in names]
    pairs += [(places[name], places[short], NICKNAME) for name, shorts in nicknames.items() for short in shorts]
    pairs += [
        (places[a], places[b], SIBLING_NICKNAME) for shorts in nicknames.values() for a, b in combinations(shorts, 2)
    ]

    hashes, related = _hashes(normalise_strings([entry for entry, _ in entries])), np.array(pairs)
    keys = np.concatenate([hashes, _pair_hashes(hashes, related)])
    return new_table(keys, np.concatenate([[value for _, value in entries], related[:, 2]]))
