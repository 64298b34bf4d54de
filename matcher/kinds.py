"""What a field holds, guessed from its name and its values. The scorer takes a kind as a hint, never as proof."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

KINDS = (
    *("word", "given_name", "middle_name", "family_name", "person_name", "organisation", "name", "date"),
    *(
        "birth_date",
        "identifier",
        "phone",
        "email",
        "address",
        "place",
        "number",
        "coordinates",
        "category",
        "text",
        "ignored",
    ),
)

NAME_KINDS = ("given_name", "middle_name", "family_name", "person_name", "organisation", "name")

# The first that matches a field's name counts. A name is matched in lower case, with a space between its words.
_HINTS = {
    "ignored": r"\b(created?|updated?|modified|inserted|ingested|loaded|imported|exported|timestamp|ts)\b|ed at$",
    "email": r"mail\b",
    "category": r"\b(type|status|category|kind|gender|sex|language|lang|currency|plec)\b",
    "place": r"place|\b(city|town|suburb|state|count[r]?y|region|zip|plz|ort|miasto|ville|город)\b|post ?(al|code)",
    "birth_date": r"birth|\b(dob|born)\b|geburt|urodz|naissance|nacimiento|рожден",
    "phone": r"phone|mobile|\b(tel|fax|cell)\b|telefon|телефон|电话|هاتف",
    "identifier": r"\b(id|ssn|nip|pesel|vat|iban|isbn|doi|sku|ean|upc|gtin|mpn|vin|passport|licen[cs]e|serial|model)\b",
    "coordinates": r"\b(lat|lon|lng|latitude|longitude|coordinates)\b",
    "organisation": r"compan|organi[sz]|\borg\b|employer|business|institut|firm|vendor|supplier|manufacturer|brand",
    "middle_name": r"middle",
    "given_name": r"(first|given|fore|christian|\bf) ?name$|\bf ?name|(^|name )(first|given)$|vorname|imie|prenom|^имя",
    "family_name": r"(last|family|sur|\bl) ?name$|\bl ?name|(^|name )(last|family)$|nachname|nazwisko|apellido|фамилия",
    "person_name": r"(full|person|customer|contact|patient) ?name|name full|姓名|фио",
    "address": r"addr|street|adres|strasse|ulica|direccion|адрес|улица|地址|عنوان",
    "name": r"name$|title|^(product|item)$|nazwa|tytul|titel|\bnom(bre)?$|название|名称|اسم",
    "date": r"date|datum",
    "number": r"price|amount|cost|total|quantity|weight|length|duration|\b(year|age|size)\b",
    "text": r"descr|note|comment|abstract|summary|\btext\b",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _HINTS.items()}


class Looks(NamedTuple):
    """A field's values in a sample. All but the last four are shares of them."""

    companies: float = 0
    dates: float = 0
    integers: float = 0
    decimals: float = 0
    spaced_digits: float = 0
    emails: float = 0
    opaque: float = 0
    timestamps: float = 0
    given_names: float = 0
    streets: float = 0
    with_digits: float = 0
    codes: float = 0  # every word has a digit
    distinct: float = 1
    variety: int = 1  # the number of distinct values
    words: float = 1
    characters: float = 8
    says_nothing: bool = False  # one value for all, or a counter


@lru_cache(maxsize=1024)
def hinted_kind(name: str) -> str | None:
    """The kind that a field's name suggests. In a path, the last part that suggests one counts.

    >>> hinted_kind("customer.firstName"), hinted_kind("DATE_OF_BIRTH"), hinted_kind("c1")
    ('given_name', 'birth_date', None)
    """
    for part in reversed(name.split(".")):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", part).strip().casefold().replace("ł", "l")
        plain = "".join(char for char in unicodedata.normalize("NFD", spaced) if not unicodedata.combining(char))
        for kind, pattern in _PATTERNS.items():
            if pattern.search(plain):
                return kind
    return None


def guess_kind(name: str, looks: Looks) -> str:
    hint = hinted_kind(name)
    numeric = looks.dates + looks.integers + looks.decimals + looks.spaced_digits
    if looks.says_nothing or looks.timestamps > 0.5 or (hint == "ignored" and numeric > 0.5):
        return "ignored"
    if looks.opaque > 0.5:
        return "ignored" if looks.distinct > 0.98 else "identifier"
    if looks.emails > 0.5:
        return "email"
    if hint not in (None, "ignored", "name"):
        return str(hint)
    if looks.dates > 0.5:
        return "date"
    if looks.companies > 0.2:
        return "organisation"
    if looks.given_names > 0.4 and looks.words < 4 and looks.with_digits < 0.2:
        return "given_name" if looks.words < 1.5 else "person_name"
    if hint == "name":
        return "name"
    if looks.spaced_digits > 0.3:
        return "phone"
    if looks.streets > 0.4 and looks.words < 12:
        return "address"
    if looks.with_digits > 0.8 and looks.words < 1.5 and looks.characters >= 6 and looks.decimals < 0.3:
        return "identifier"
    if numeric > 0.5:
        return "number"
    return "text" if looks.words >= 3 else "word"


def guess_kinds(fields: Mapping[str, Looks], pinned: Mapping[str, str]) -> list[str]:
    """Where no field is known as a name, the one short text that varies far more than any other is taken for it.

    Not so beside a date or an identifier: such rows may be events, and the text only says whose.
    """
    kinds = {name: pinned.get(name) or guess_kind(name, looks) for name, looks in fields.items()}
    texts = [
        name
        for name, looks in fields.items()
        if kinds[name] in ("word", "text") and max(looks.codes, looks.given_names) < 0.5
    ]
    if texts and not {*NAME_KINDS, "date", "identifier"} & {*kinds.values()}:
        *others, best = sorted(texts, key=lambda name: fields[name].variety)
        stands_out = all(3 * fields[other].variety <= fields[best].variety for other in others)
        if stands_out and 1.5 <= fields[best].words < 12 and best not in pinned and not hinted_kind(best):
            kinds[best] = "name"
    return list(kinds.values())
