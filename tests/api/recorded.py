"""Recordings of a full-size knee, made without a daemon."""

from tests.motion.knee import knee
from tests.support.benches import EVERY_FLAW, make_bench, merged
from tests.support.recordings import write_with
from tests.support.simulated_runs import Run

TORQUE = {"fixture": "locked", "controller": "zero", "excite": "output_torque"}
CHIRP = TORQUE | {"kind": "chirp", "amplitude": 6, "band": [1, 40], "duration": 3}
EXPERIMENTS = {
    "bandwidth": CHIRP,
    "large": CHIRP | {"amplitude": 25},
    "step": {"duration": 0.6},
    "walk": TORQUE | {"kind": "sine", "amplitude": 10, "frequency": 4, "duration": 2},
    "plateaus": {"hold": 1.0},
}


def record(path, name, *, day=0, bench=None, **changes):
    """One experiment of the knee whose bench file is right, unless a `bench` is given."""
    bench = bench or knee(**merged({"experiments": EXPERIMENTS}, changes))
    experiment = bench.experiments[name]
    run = Run(bench, experiment.controller, "free" if experiment.fixture == "free" else "locked")
    return write_with(path, run.play(name, settles=False), bench, name, day=day, zero=run.zero)


def flawed_knee(**changes):
    """With every flaw, and with only its owner's guesses in the bench file."""
    return make_bench(joint="knee", sim=EVERY_FLAW, experiments=EXPERIMENTS, **changes)
