"""The result of one check."""

from dataclasses import dataclass, field
from typing import Literal, Self

from seadaq.bench.schema import Bench
from seadaq.daemon.faults import explain
from seadaq.daemon.saved_state import Fault
from seadaq.drivers.base import Driver
from seadaq.errors import SeadaqError, WarningText

Status = Literal["ok", "skipped", "warning", "problem"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    fix: str | None = None
    figures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_message(cls, check: str, status: Status, message: SeadaqError | WarningText) -> Self:
        return cls(check, status, message.cause, message.remedy)

    @classmethod
    def from_fault(cls, check: str, fault: Fault, bench: Bench, link: Driver) -> Self:
        explained = explain(*fault, bench, link.explain_code)
        return cls(check, "problem", explained["message"], explained["remedy"])


def device_warnings(warnings: list[WarningText]) -> list[Finding]:
    return [Finding.from_message("device", "warning", warning) for warning in warnings]
