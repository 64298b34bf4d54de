"""The engine's settings. The command line derives its flags, variables and file keys from these fields."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from matcher.errors import InvalidSetting
from matcher.kinds import KINDS
from matcher.measures import MEASURES

MAX_CLEAN_SOURCES = 63  # each has a bit of one integer
SHARED = ("weighting", "scope_field", "version_field")  # by all writers of a store
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}

T = TypeVar("T")


def setting(default: T, description: str, metavar: str = "NAME") -> T:
    return field(default=default, metadata={"description": description, "metavar": metavar})


def by_field(description: str, metavar: str) -> Any:
    return field(default_factory=dict, metadata={"description": f"{description} May be repeated.", "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class Settings:
    weighting: Literal["adaptive", "paper"] = setting("adaptive", "How the profile becomes field weights.")
    reweight_every: int = setting(50_000, "Records between one model of field weights and the next.", "N")
    threshold: float | None = setting(None, "Score from which records are duplicates. Default: 0.5; paper: 0.7.", "X")
    word_threshold: float = setting(0.75, "Positional score from which two words match.", "X")
    id_field: str | None = setting(None, "Field that holds a record's id. Default: id, in any letter case.")
    version_field: str | None = setting(None, "Field with a rising number or time, so that a late old version loses.")
    retention: str | None = setting(None, "Delete records this long after their last change, such as 30d.", "AGE")
    ignore_field: Sequence[str] = setting((), "Field to leave out, with all that is nested in it. May be repeated.")
    scope_field: str | None = setting(None, "Field, such as a tenant, in which records must be equal to match.")
    clean_source: Sequence[str] = setting((), "Source that holds no duplicates of its own. May be repeated.")
    field_kind: Mapping[str, str] = by_field("What a field holds, such as family_name or phone.", "FIELD=KIND")
    field_measure: Mapping[str, str] = by_field("How a field's values are compared, such as exact.", "FIELD=MEASURE")
    field_weight: Mapping[str, float] = by_field("A factor on a field's evidence; 0 leaves it out.", "FIELD=X")
    emit_values: bool = setting(False, "Put both records' values in duplicate and possible events.")

    def __post_init__(self) -> None:
        _check_choice("weighting", self.weighting, ("adaptive", "paper"))
        if not isinstance(self.reweight_every, int) or self.reweight_every < 1:
            raise InvalidSetting(f"reweight_every must be a whole number from 1, not {self.reweight_every!r}")
        if self.threshold is not None:
            _check_number("threshold", self.threshold, "above 0 and at most 1", lambda value: 0 < value <= 1)
        _check_number("word_threshold", self.word_threshold, "above 0 and at most 1", lambda value: 0 < value <= 1)
        for name in ("ignore_field", "clean_source"):
            if isinstance(value := getattr(self, name), str):
                raise InvalidSetting(f"{name} takes a list of names, such as [{value!r}]")
        if len(self.clean_source) > MAX_CLEAN_SOURCES:
            raise InvalidSetting(f"clean_source takes at most {MAX_CLEAN_SOURCES} sources")
        if self.retention is not None and not re.fullmatch(r"[1-9][0-9]{0,8}[smhdw]", str(self.retention)):
            raise InvalidSetting(f"retention is a number and s, m, h, d or w, such as 30d, not {self.retention!r}")
        for name in ("scope_field", "version_field"):
            self._check_role(name)
        if self.scope_field is not None and self.scope_field == self.version_field:
            raise InvalidSetting("scope_field and version_field must differ")
        self._check_pins()

    @property
    def shared(self) -> dict[str, str | None]:
        return {name: getattr(self, name) for name in SHARED}

    @property
    def field_names(self) -> list[str]:
        """Of all the fields that a setting is about."""
        roles = filter(None, (self.id_field, self.version_field, self.scope_field))
        return list({*roles, *self.ignore_field, *self.field_kind, *self.field_measure, *self.field_weight})

    @property
    def retention_seconds(self) -> float:
        return int(self.retention[:-1]) * _SECONDS[self.retention[-1]] if self.retention else math.inf

    def _check_role(self, role: str) -> None:
        if (path := getattr(self, role)) is None:
            return
        is_id = path == self.id_field if self.id_field else path.lower() == "id"
        if is_id or any(f"{path}.".startswith(f"{name}.") for name in self.ignore_field):
            raise InvalidSetting(f"{role} {path!r} cannot be the id or an ignored field")

    def _check_pins(self) -> None:
        for name in ("field_kind", "field_measure", "field_weight"):
            if not isinstance(getattr(self, name), Mapping):
                raise InvalidSetting(f"{name} takes a dict by field name")
            if getattr(self, name) and self.weighting != "adaptive":
                raise InvalidSetting(f"{name} needs the adaptive weighting")
        for name, kind in self.field_kind.items():
            _check_choice(f"the kind of {name!r}", kind, KINDS)
        for name, measure in self.field_measure.items():
            _check_choice(f"the measure of {name!r}", measure, MEASURES)
        for name, weight in self.field_weight.items():
            _check_number(f"the weight of {name!r}", weight, "0 or more", lambda value: 0 <= value < math.inf)


def _check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InvalidSetting(f"{what} must be one of {', '.join(choices)}, not {value!r}")


def _check_number(what: str, value: object, wanted: str, fits: Callable[[float], bool]) -> None:
    if not isinstance(value, int | float) or not fits(value):
        raise InvalidSetting(f"{what} must be {wanted}, not {value!r}")
