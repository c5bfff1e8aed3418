from typing import Any, TypedDict, type_check_only

from seadaq._cext.excitation import Excitation
from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller

@type_check_only
class Peaks(TypedDict):
    deflection: float
    motor_speed: float
    travel: list[float]
    command: float
    lasting_request: float
    last_request: float
    heat: float
    last_heat: float
    mean_square_torque: float
    last_torque: float

def forecast(
    bench: Bench, controller: Controller | None, excitation: Excitation, setting: dict[str, Any]
) -> Peaks: ...
