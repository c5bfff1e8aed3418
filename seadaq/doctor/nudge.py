"""Moves the actuator a little, in open loop, since no encoder's sign can be trusted yet.

Each pulse is one period of a sine, so it takes back the speed that it gave. The pulses start tiny
and grow slowly: in torque until the motor breaks free, and then in length. The loop's guards and
its safety gate hold throughout.
"""

import math
import threading
import time
from typing import Self

import numpy as np

from seadaq._cext.core import Loop
from seadaq._cext.link import Link
from seadaq.bench.layout import Rows
from seadaq.bench.schema import Bench
from seadaq.bench.signals import ROW, Flag
from seadaq.bench.tables.experiments import Fixture, Sine
from seadaq.daemon import realtime
from seadaq.daemon.memory import DeviceMemory, Fault
from seadaq.doctor.finding import Finding
from seadaq.doctor.pulses import PulseResponse
from seadaq.errors import DeviceError
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings

_FIRST_SHARE, _GROWTH = 1 / 512, 1.25
_SHORTEST, _LONGEST, _FEWEST_TICKS = 0.25, 2.0, 10
_BROKEN_FREE = 1 / 32
_POLL = 0.002


def strongest_torque(bench: Bench) -> float:
    """Half of the torque limit, or of what winds the spring to its own limit."""
    actuator = bench.physical_actuator
    winding = actuator.gearing[1] * actuator.stiffness * bench.limits.deflection
    return min(bench.limits.motor_torque, winding) / 2


def planned_travel(bench: Bench) -> float:
    """About how far a free load goes, towards the side that has more room."""
    lowest, highest = bench.limits.travel or (-math.inf, math.inf)
    usual = 0.02 if bench.actuator.output == "linear" else 0.5
    return math.copysign(min(usual, max(highest, -lowest) / 2), 1 if highest >= -lowest else -1)


def nudge(bench: Bench, link: Link, fixture: Fixture, memory: DeviceMemory) -> PulseResponse:
    """Take a zero, arm, and pulse until the motion is enough, a fault comes or torque runs out."""
    with _RunningLoop(bench, link, memory) as loop:
        rows = loop.obey(LoopRequest.zero())
        # The zero takes half a second at rest, and shifts the angles at its end.
        result = PulseResponse(rows[rows["flags"] & Flag.NO_ZERO != 0][-(bench.device.rate // 4) :])
        loop.obey(LoopRequest.arm(bench, None))
        strongest, travel = strongest_torque(bench), planned_travel(bench)
        torque, length = _FIRST_SHARE * strongest, max(_SHORTEST, _FEWEST_TICKS / bench.device.rate)
        while loop.fault is None and torque <= strongest:
            rows = loop.obey(_pulse(bench, math.copysign(torque, travel), length, fixture))
            is_moving = fixture == "free" and _reach(bench, rows, fixture) >= _BROKEN_FREE
            if is_moving and loop.fault is None:
                # A pause, since a lightly damped spring would never let it wait for standstill.
                rows = np.concatenate([rows, loop.obey(_pulse(bench, 0, length / 2, fixture))])
            result.pulses.append(rows)
            if _reach(bench, rows, fixture) >= 1:
                break
            if is_moving and length < _LONGEST:
                length *= math.sqrt(2)
            else:
                torque *= _GROWTH
    if loop.fault:
        result.cause = loop.fault[0]
        result.fault = Finding.from_fault("nudge", loop.fault, bench, link)
    return result


def _pulse(bench: Bench, torque: float, length: float, fixture: Fixture) -> LoopRequest:
    # Not validated, because a bench file's amplitudes must be positive.
    sine = Sine.model_construct(
        kind="sine", amplitude=torque, frequency=1 / length, duration=length, fixture=fixture
    )
    return LoopRequest.play(Excitation(sine, bench.device.rate), sine)


def _reach(bench: Bench, rows: Rows, fixture: Fixture) -> float:
    """The share of the last pulse's intended motion, by whichever encoder says more."""
    if not len(rows):
        return 0.0
    actuator, motor = bench.actuator, float(np.ptp(rows["motor_angle"]))
    if fixture == "locked":
        wound = max(float(np.ptp(rows["deflection"])), actuator.gearing[1] * motor)
        return wound / (bench.limits.deflection / 2)
    # The last pulse may go twice as far as this asks, and all before it as far again.
    moved = max(float(np.ptp(rows["load_angle"])), motor / actuator.ratio)
    return moved / (abs(planned_travel(bench)) / 4)


class _RunningLoop:
    """The daemon's loop on a thread, with no stream. Leaving it cuts the torque."""

    def __init__(self, bench: Bench, link: Link, memory: DeviceMemory) -> None:
        self._loop, self._link = Loop(tick_settings(bench), pauses=True), link
        self._bench, self._memory = bench, memory
        self._loop.tick.restore(memory.heat)
        self._thread = threading.Thread(target=self._run, name="loop", daemon=True)
        self.fault: Fault | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.request_exit()
        self._thread.join()

    def obey(self, order: LoopRequest) -> Rows:
        """The rows until the order ends, whether it is done or meets a fault."""
        loop, packed, ended = self._loop, bytearray(), False
        given = loop.tick.submit(order)
        while not ended:
            time.sleep(_POLL)
            loop.heartbeat()
            if not self._thread.is_alive():
                loop.refuse_requests()
            for kind, number, _, _, cause, value, limit in loop.tick.take_events():
                if kind == "fault" and cause:
                    self.fault = self.fault or (cause, value, limit)
                    self._memory.keep_fault(self.fault)
                if cause == "moving":
                    raise DeviceError(
                        "the actuator does not come to rest: take weights off it, and check the "
                        "encoders' cables for noise"
                    )
                ended = ended or (number == given and kind in ("done", "refused"))
            packed += loop.take_rows()
            self._memory.keep_heat(self._bench, loop.tick.heat, torque=0)
        return np.frombuffer(packed, ROW)

    def _run(self) -> None:
        if not self._link.lockstep:
            realtime.raise_priority()
        self._loop.run(self._link)
