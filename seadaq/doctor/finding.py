"""What a check has to say."""

from dataclasses import dataclass, field
from typing import Literal, Self

from seadaq._cext.link import Link
from seadaq.bench.schema import Bench
from seadaq.daemon.faults import explain
from seadaq.daemon.memory import Fault

Status = Literal["ok", "skipped", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    fix: str | None = None
    figures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_words(cls, check: str, status: Status, words: str) -> Self:
        """From an error or a warning, which reads "cause: remedy"."""
        message, _, fix = words.partition(": ")
        return cls(check, status, message, fix or None)

    @classmethod
    def from_fault(cls, check: str, fault: Fault, bench: Bench, link: Link) -> Self:
        explained = explain(*fault, bench, link.explain_code)
        return cls(check, "problem", explained["message"], explained["remedy"])
