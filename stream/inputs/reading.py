"""What all the files of one command share: how to read them, and the count of their rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matcher.errors import DupstreamError
from stream.display import notice

STDIN = "-"


@dataclass
class Reading:
    """Every row but a header ends up taken, rejected, blank or skipped."""

    encoding: str = "utf-8"
    sheet: str | None = None
    no_header: bool = False
    report: Callable[[str], None] = notice
    taken: int = 0
    rejected: int = 0
    blank: int = 0
    skipped: int = 0
    _spellings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> "Reading":
        return cls(given.pop("encoding"), given.pop("sheet"), given.pop("no_header"))

    @property
    def unused(self) -> dict[str, int]:
        return {"rejected": self.rejected, "blank": self.blank, "skipped": self.skipped}

    def respelled(self, names: Sequence[str]) -> tuple[str, ...]:
        """Column names in the letter case in which they were first met, unless two differ in nothing else."""
        uses = Counter(name.casefold() for name in names)
        return tuple(
            self._spellings.setdefault(name.casefold(), name) if uses[name.casefold()] == 1 else name for name in names
        )

    def require_records(self) -> None:
        if self.rejected and not self.taken:
            raise DupstreamError(f"none of the {self.rejected:,} rows could be read")

    def source_names(self, paths: Sequence[str]) -> list[str]:
        """Each file's name or, where two files share one, its path. A sheet that was asked for follows it."""
        names = {path: "stdin" if path == STDIN else Path(path).name for path in paths}
        uses = Counter(names.values())
        sheets = {path: f":{self.sheet}" if self.sheet and path.lower().endswith(".xlsx") else "" for path in paths}
        return [(names[path] if uses[names[path]] == 1 else path) + sheets[path] for path in paths]
