"""The whole tick, from a sample's frame to a command's, against virtualmodelcontrol's step."""

import json
import math
import statistics
import time
from collections.abc import Callable

import virtualmodelcontrol as vmc
from virtualmodelcontrol.models import JointSpace

from benchmarks.hosts import BENCH
from seadaq import load_bench
from seadaq._cext import plant as codec
from seadaq._cext.core import FEATURES, SAMPLE_BYTES, MemoryTransport, Stepper
from seadaq.bench.schema import Bench
from seadaq.bench.signals import Flag
from seadaq.bench.validation import validate_bench
from seadaq.drivers.board import Board
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.sim.actuator import SimulatedActuator
from tests.support.benches import merged

ROUNDS, TICKS, PEER_STEPS = 25, 20_200, 200
ARMED = 1
LOAD_CELL_SCALE = 1e-5
IDENTITY = {
    "boot_id": 0,
    "features": sum(FEATURES[name] for name in ("motor", "load_cell", "measured", "temperature")),
    "max_command": 1,
    "load_cell_scale": LOAD_CELL_SCALE,
}


# Every stage of the sensing chain, and gravity in the observer.
EVERY_CORRECTION = {
    "actuator": {"backlash": 0.004, "hardening": 0.1, "asymmetry": 0.03, "hysteresis": 0.02}
    | {"spring_range": 0.3, "gravity_torque": 0.01},
    "sensing": {
        "encoder_skew": 0.0005,
        "motor_encoder_error": {"harmonics": [0.004, 0.002, 0.001, 0.001]},
        "load_encoder_error": {"harmonics": [0.004, 0.002, 0.001, 0.001]},
    },
}


def engaged(bench: Bench) -> tuple[Stepper, SimulatedActuator]:
    """The controller, in the same state every time. It follows a sine while its load is moved."""
    stepper, actuator = Stepper(tick_settings(bench)), SimulatedActuator(bench)
    stepper.run([actuator.counts()], temperature=25)
    for request in (LoopRequest.zero(), LoopRequest.arm(bench, "soft")):
        stepper.tick.submit(request)
        stepper.run_against(actuator, 1000)
    sway = bench.experiments["sway"].model_copy(update={"fixture": "moved"})
    stepper.tick.submit(LoopRequest.play(Excitation(sway, bench.device.rate), sway))
    actuator.plant.set_fixture("moved", 0.3, 0.9)
    return stepper, actuator


def closed_loop_frames(bench: Bench) -> tuple[bytes, float]:
    """What a device sends in closed loop, and the last command."""
    stepper, actuator = engaged(bench)
    frames = []
    for _ in range(TICKS):
        load_cell = round(actuator.load_cell() / LOAD_CELL_SCALE)
        readings = {"encoder": list(actuator.counts()), "load_cell": load_cell, "temperature": 2500}
        row = stepper.run_against(actuator, 1)[0]
        applied = float(row["torque_applied"])
        sample = {"type": codec.SAMPLE, "tick": int(row["tick"]), "status": ARMED, "value": applied}
        frames.append(codec.encode(sample | {"readings": readings | {"measured": applied}}))
    assert row["flags"] & Flag.ARMED
    return b"".join(frames), float(row["torque_command"])


def our_round(bench: Bench) -> Callable[[], float]:
    frames, last_command = closed_loop_frames(bench)

    def timed() -> float:
        tick, memory = engaged(bench)[0].tick, MemoryTransport(frames, SAMPLE_BYTES)
        link = Board(bench, memory)
        link.set_up(IDENTITY)
        began = time.perf_counter()
        answer = memory.replay(link, tick)
        seconds = time.perf_counter() - began
        command = codec.Decoder().feed(answer)[0]["value"]
        assert math.isclose(command, last_command, rel_tol=1e-4), "the tick has left the loop"
        return seconds / TICKS

    return timed


def peer_round() -> Callable[[], float]:
    robot, mechanism = vmc.Mechanism("joint", model=JointSpace(1)), vmc.Mechanism("virtual")
    mechanism.add("spring", vmc.LinearSpring(robot.joint(0), 1.0))
    mechanism.add("damper", vmc.LinearDamper(robot.joint(0), 0.03))
    peer = vmc.VMCController(vmc.compile(vmc.VirtualMechanismSystem(robot, mechanism)))
    signals = vmc.Signals(0.0, motor_position=[0.1], motor_velocity=[0.2])

    def timed() -> float:
        began = time.perf_counter()
        for _ in range(PEER_STEPS):
            peer.step(0.0, signals)
        return (time.perf_counter() - began) / PEER_STEPS

    return timed


def measure() -> dict[str, float]:
    bench = load_bench(BENCH)
    corrected = validate_bench(
        merged(
            bench.model_dump(exclude_none=True) | {"limits": bench.limits.model_dump()},
            EVERY_CORRECTION,
        ),
        "the benchmark",
    )
    contenders = [our_round(bench), peer_round(), our_round(corrected)]
    rounds = [[timed() for timed in contenders] for _ in range(ROUNDS)]
    ours, theirs, _ = (statistics.median(each) for each in zip(*rounds, strict=True))
    # Round by round, because the machine's speed varies by more than this small difference.
    sensing_share = statistics.median(sensing / plain - 1 for plain, _, sensing in rounds)
    return {
        "step_speedup": theirs / ours,
        "tick_ns": 1e9 * ours,
        "sensing_share": sensing_share,
        "peer_step_us": 1e6 * theirs,
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
