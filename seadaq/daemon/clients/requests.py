"""The requests of the control socket, and the operation behind each."""

import time
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from seadaq.bench.tables.experiments import Excite
from seadaq.bench.tables.section import BY_KIND, Integer, Name, Number, Positive, Section
from seadaq.bench.validation import problems_of, raise_problems
from seadaq.daemon.experiment_run import ScriptLaw
from seadaq.daemon.operations import Call, Operations
from seadaq.errors import DaemonError
from seadaq.loop.thresholds import MAX_LEASE

MAX_AGE = 3.0
"""Seconds. An older request has waited in a queue, and its sender may have given up on it."""

Keys = Annotated[dict[str, Any], Field(max_length=256)]
Script = Annotated[Integer, Field(ge=1, lt=2**63)]  # the number of a script's socket


class Reset(Section):
    kind: Literal["reset"]


class Forcible(Section):
    force: bool = Field(default=False, strict=True)


class Zero(Forcible):
    kind: Literal["zero"]


class Arm(Forcible):
    kind: Literal["arm"]
    controller: str | None = None
    keep_command: bool = Field(default=False, strict=True)


class Law(Section):
    script: Script
    name: Annotated[str, Field(max_length=200)]
    lease: Annotated[Positive, Field(le=MAX_LEASE)]


class Impedance(Section):
    kind: Literal["impedance"]
    script: Script


class Do(Forcible):
    kind: Literal["do"]
    name: Name
    scale: Positive = 1.0
    keys: Keys = Field(default={})
    law: Law | None = None


class Set(Forcible):
    kind: Literal["set"]
    values: Keys


class SetPoint(Section):
    kind: Literal["set_point"]
    value: Number
    excite: Excite = "output_torque"
    lease: Positive = 0.2


Request = Zero | Reset | Arm | Do | Set | SetPoint | Impedance
COMMANDS = (
    "status", "stop", "release", "zero", "reset", "arm", "do", "set", "set_point", "impedance",
)  # fmt: skip
_ADAPTER: TypeAdapter[Request] = TypeAdapter(Annotated[Request, BY_KIND])


def execute_request(
    operations: Operations, fields: dict[str, Any], stops_seen: int
) -> dict[str, Any]:
    """Any request but `status`, `stop` and `release`, which the control thread answers."""
    request = _parse(fields)
    call = Call(stops_seen, force=isinstance(request, Forcible) and request.force)
    reply: dict[str, Any] = {"warnings": call.warnings}
    match request:
        case Zero():
            operations.zero(call)
        case Reset():
            operations.reset(call)
        case Arm():
            operations.arm(call, request.controller)
        case Set():
            operations.set(call, request.values)
        case SetPoint():
            operations.set_point(call, request.excite, request.value, request.lease)
        case Impedance():
            operations.allow_impedance(request.script)
        case Do():
            law = ScriptLaw(**request.law.model_dump()) if request.law else None
            run = operations.do(call, request.name, request.keys, request.scale, law)
            if run.reason:
                raise run.failure()
            reply |= {"recording": run.recording, "late": run.late, "lost": run.lost}
    return reply


def _parse(fields: dict[str, Any]) -> Request:
    table = {key: value for key, value in fields.items() if key not in ("command", "id", "sent")}
    table["kind"] = fields["command"]
    try:
        request = _ADAPTER.validate_python(table)
    except ValidationError as error:
        raise_problems("the request", problems_of(error, table))
    sent = fields.get("sent", time.time())
    allowed = min(request.lease, MAX_AGE) if isinstance(request, SetPoint) else MAX_AGE
    if not (isinstance(sent, int | float) and time.time() - sent <= allowed):
        raise DaemonError(f"the request is more than {allowed:g} s old, so it is refused")
    return request
