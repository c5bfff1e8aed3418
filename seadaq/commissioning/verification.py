"""The experiments that verify the tuned loop, sized by its model."""

import math

from seadaq.analysis.design.bandwidth import predict_bandwidth
from seadaq.analysis.design.loop_model import largest_deflection
from seadaq.analysis.design.predict import predict_experiment
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Backdrive, Chirp, Experiment, Step
from seadaq.commissioning.limits import TARGET_SHARE, rounded
from seadaq.commissioning.steps import VERIFICATION

_SHARES = (0.05, 0.15, 0.18)  # of the largest torque, in the order of the step's recordings
_STEP_TIME, _SWEEP_TIME, _BACKDRIVE_TIME = 1.5, 6.0, 10.0
_SWING = {"rotary": 0.3, "linear": 0.01}  # in rad or m


def verifying_experiments(bench: Bench, controller: str) -> dict[str, Experiment]:
    actuator = bench.physical_actuator
    largest = actuator.gearing[0] * actuator.stiffness * largest_deflection(bench)
    small, large, step = (rounded(share * largest, 1) for share in _SHARES)
    keys = {"fixture": "locked", "controller": controller, "excite": "output_torque"}

    def chirp(amplitude: float) -> Chirp:
        hertz = max(predict_bandwidth(bench, amplitude).bandwidth_hz, 2.0)
        band = rounded(hertz / 10, 2), rounded(min(2 * hertz, bench.device.rate / 3), 2)
        sizes = {"amplitude": amplitude, "band": band, "duration": _SWEEP_TIME}
        return Chirp.model_validate(keys | sizes | {"kind": "chirp"})

    def stepped(amplitude: float) -> Step:
        sizes = {"amplitude": amplitude, "duration": _STEP_TIME}
        return Step.model_validate(keys | sizes | {"kind": "step"})

    experiments: list[Experiment] = []
    for design, first in ((chirp, small), (chirp, large), (stepped, step)):
        experiment: Experiment = design(first)
        while _share_of_limits(bench, experiment) > TARGET_SHARE and experiment.size > first / 20:
            experiment = design(rounded(0.7 * experiment.size, 2))
        experiments.append(experiment)
    return dict(zip(VERIFICATION.recordings, experiments, strict=True))


def backdriving_experiments(bench: Bench, controller: str) -> dict[str, Experiment]:
    """For the bench file alone: they complete the datasheet, and need a hand on the load."""
    low, high = bench.limits.travel or (-math.inf, math.inf)
    widest = min(_SWING[bench.actuator.output], min(-low, high) / 2 or (high - low) / 4)
    swing = Backdrive(kind="backdrive", amplitude=rounded(widest, 2), duration=_BACKDRIVE_TIME)
    while _share_of_limits(bench, swing) > TARGET_SHARE and swing.size > widest / 20:
        swing = swing.model_copy(update={"amplitude": rounded(0.7 * swing.size, 2)})
    return {"unpowered": swing, "backdrive": swing.model_copy(update={"controller": controller})}


def _share_of_limits(bench: Bench, experiment: Experiment) -> float:
    prediction = predict_experiment(bench, "", experiment)
    return prediction.share if prediction else 0.0
