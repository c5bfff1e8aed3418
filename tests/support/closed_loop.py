"""The real tick in closed loop with the simulated actuator, in this process."""

import numpy as np
from pydantic import TypeAdapter

from seadaq._cext.core import Stepper
from seadaq.bench.tables.experiments import AnyExperiment
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.sim.actuator import SimulatedActuator
from tests.support.benches import CUBIC, make_bench

FINE = {"counts_per_turn": 2**26, "wraps_at": 2**32}
FINE_ENCODERS = {"motor": FINE, "load": FINE}
CALIBRATED = {"coefficients": CUBIC, "range": 0.1}
# A loop that is known to give 56 Hz on the paper's FSEA.
BASELINE = {
    "kp": 1.5,
    "kd": 0.0195,
    "ki": 50.0,
    "leak": 0.1,
    "derivative_hz": 300.0,
    "proportional_weight": 0.65,
    "derivative_weight": 0.45,
}


def spring(stiffness, at="load", **keys):
    return {"kind": "spring", "stiffness": stiffness, "at": at, **keys}


def damper(damping, at="load"):
    return {"kind": "damper", "damping": damping, "at": at}


def controller(*elements):
    return {"elements": {f"e{index}": element for index, element in enumerate(elements)}}


def bench_with(*elements, **changes):
    """The paper's FSEA with one controller, "c", no experiments and a quiet load cell."""
    changes["sim"] = {"load_cell_noise": 0.0} | changes.get("sim", {})
    controllers = {"soft": None, "c": controller(*elements)}
    return make_bench(**{"controllers": controllers, "experiments": None} | changes)


def experiment(kind, **keys):
    return TypeAdapter(AnyExperiment).validate_python({"kind": kind, **keys})


class Joint:
    """Zeroed, fixed and armed. `truth` is a bench whose actuator the controller does not know."""

    def __init__(self, bench, fixture="free", name="c", truth=None):
        self.bench, self.rate = bench, bench.device.rate
        self.stepper = Stepper(tick_settings(bench))
        self.actuator = SimulatedActuator(truth or bench)
        self.plant, self.events = self.actuator.plant, []
        self.plant.set_fixture(fixture)
        self.submit(LoopRequest.zero(), 0.52)
        self.submit(LoopRequest.arm(bench, name), bench.fade_time + 0.05)

    def run(self, seconds):
        rows = self.stepper.run_against(self.actuator, round(seconds * self.rate))
        self.events += self.stepper.tick.take_events()
        return rows

    def submit(self, request, seconds):
        self.stepper.tick.submit(request)
        return self.run(seconds)

    def play(self, kind, **keys):
        """The rows of the whole experiment, its quiet ends included."""
        played = experiment(kind, **keys)
        wave = Excitation(played, self.rate)
        return self.submit(LoopRequest.play(wave, played), wave.total_duration + 0.01)

    def true_torque(self, seconds):
        """At the output, every second tick."""
        torque = []
        for _ in range(round(seconds * self.rate / 2)):
            self.stepper.run_against(self.actuator, 2)
            torque.append(self.plant.output_torque)
        self.run(0)
        return np.array(torque)

    def push(self, torque, seconds):
        self.plant.outside_torque = torque
        return self.run(seconds)

    @property
    def fault(self):
        return next((event[4] for event in self.events if event[0] == "fault"), None)


def phasor(rows, signal, frequency):
    """The complex amplitude of `signal` at `frequency`, by least squares with a drift."""
    time = rows["time"]
    phase = 2 * np.pi * frequency * time
    basis = np.column_stack([np.cos(phase), -np.sin(phase), np.ones_like(time), time - time[0]])
    real, imaginary, *_ = np.linalg.lstsq(basis, rows[signal].astype(float))[0]
    return real + 1j * imaginary


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def real_peak_sensitivity(bench, fixture):
    """From the spectrum of what the loop commands after a pulse is added to its command."""
    joint = Joint(bench, fixture)
    size, tick = 0.05 * bench.limits.motor_torque, 1 / bench.device.rate
    pulse = joint.submit(LoopRequest.set_point("motor_torque", size, 100), tick)
    after = joint.submit(LoopRequest.set_point("motor_torque", 0.0, 100), 4000 * tick)
    command = np.append(pulse, after)["torque_command"].astype(float)
    assert joint.fault is None
    assert np.ptp(command[-500:]) < 0.01 * size
    return np.abs(np.fft.rfft(command / size))[8:].max()
