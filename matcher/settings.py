"""The engine's settings. The command line derives its flags, variables and file keys from these fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from matcher.errors import InvalidSetting

T = TypeVar("T")


def setting(default: T, description: str, metavar: str = "NAME") -> T:
    return field(default=default, metadata={"description": description, "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class Settings:
    weighting: Literal["paper"] = setting("paper", "How the profile becomes field weights.")
    reweight_every: int = setting(10_000, "Records between one model of field weights and the next.", "N")
    threshold: float = setting(0.7, "Score from which two records are duplicates.", "X")
    word_threshold: float = setting(0.75, "Positional score from which two words match.", "X")
    id_field: str | None = setting(None, "Field that holds a record's id. Default: id, in any letter case.")
    ignore_field: Sequence[str] = setting((), "Field to leave out, with all that is nested in it. May be repeated.")
    emit_values: bool = setting(False, "Put both records' values in duplicate and possible events.")

    def __post_init__(self) -> None:
        if self.weighting != "paper":
            raise InvalidSetting(f"weighting must be 'paper', not {self.weighting!r}")
        if not isinstance(self.reweight_every, int) or self.reweight_every < 1:
            raise InvalidSetting(f"reweight_every must be a whole number from 1, not {self.reweight_every!r}")
        for name in ("threshold", "word_threshold"):
            if not isinstance(getattr(self, name), int | float) or not 0 < getattr(self, name) <= 1:
                raise InvalidSetting(f"{name} must be above 0 and at most 1, not {getattr(self, name)!r}")
        if isinstance(self.ignore_field, str):
            raise InvalidSetting(f"ignore_field takes a list of names, such as [{self.ignore_field!r}]")
