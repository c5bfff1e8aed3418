"""Rows that compress and draw as real ones do."""

from seadaq._cext.core import Stepper
from seadaq.bench.layout import Rows
from seadaq.bench.schema import Bench
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.sim.actuator import SimulatedActuator


def chirp_rows(bench: Bench, repeat: int = 1) -> Rows:
    """The bench's `sweep`, played by the real tick against the simulated actuator."""
    rate = bench.device.rate
    chirp = bench.experiments["sweep"].model_copy(update={"repeat": repeat})
    stepper, actuator = Stepper(tick_settings(bench)), SimulatedActuator(bench)
    for request in (LoopRequest.zero(), LoopRequest.arm(bench, None)):
        stepper.tick.submit(request)
        stepper.run_against(actuator, 2 * rate)
    excitation = Excitation(chirp, rate)
    stepper.tick.submit(LoopRequest.play(excitation, chirp))
    return stepper.run_against(actuator, round(excitation.duration * rate))
