"""The default FRF beside tuned Welch, pyFRF and SIPPY's ARX, against the exact sampled system.

With the argument `coverage`, it measures how often `std` covers the truth instead.
"""

import json
import math
import sys

import numpy as np
from numpy.typing import NDArray
from pyFRF import FRF
from scipy import signal
from sippy_unipi import system_identification

from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.model import Plant, resonances
from tests.analysis.frf import random_logs as logs
from tests.support.sampled_plant import PAPER, chirp_case, deflection_response, random_plant

RATE = 1000
BAND = (1.0, 60.0)
RANDOM_PLANTS = 20
PAPER_SEEDS = 5
ARX_ORDER = 60
COVERAGE_LOGS = 100
COVERAGE_CASES = {
    logs.linear_log: ("chirp", "noise", "multisine", "pulse", "short chirp"),
    logs.closed_loop_log: ("chirp", "noise", "multisine"),
    logs.nonlinear_log: ("chirp", "multisine"),
    logs.coarse_encoder_log: ("chirp", "noise", "multisine", "pulse"),
    logs.clipped_log: ("chirp", "noise", "multisine"),
    logs.dropout_log: ("chirp", "noise", "multisine"),
    logs.spliced_log: ("chirp", "noise"),
}

Floats = NDArray[np.float64]
Estimate = tuple[Floats, NDArray[np.complex128]]


def ours(command: Floats, deflection: Floats) -> list[Estimate]:
    frf = estimate_frf(command, deflection, rate=RATE)
    return [(frf.frequency, frf.response)]


def welch(command: Floats, deflection: Floats) -> list[Estimate]:
    """Every length of window, of which the one nearest to the truth is taken."""
    estimates = []
    for length in (1024, 2048, 4096, 8192):
        options = {"fs": RATE, "nperseg": length, "noverlap": 3 * length // 4}
        frequency, cross = signal.csd(command, deflection, **options)
        estimates.append((frequency, cross / signal.welch(command, **options)[1]))
    return estimates


def pyfrf(command: Floats, deflection: Floats) -> list[Estimate]:
    frf = FRF(RATE, command, deflection, resp_type="d")
    return [(frf.get_f_axis(), frf.get_FRF()[0, 0])]


def arx(command: Floats, deflection: Floats) -> list[Estimate]:
    orders = [ARX_ORDER, ARX_ORDER, 0]
    model = system_identification(deflection, command, "ARX", "MeanVal", ARX_orders=orders)
    frequency = np.fft.rfftfreq(len(command), 1 / RATE)
    return [(frequency, model.G(np.exp(2j * np.pi * frequency / RATE)))]


def errors(plant: dict[str, float], seed: int) -> dict[str, tuple[float, float]]:
    """For each method, |estimate / truth - 1| as its median and at the resonance."""
    command, deflection = chirp_case(plant, seed)
    resonance = resonances(Plant(**plant)).resonance_hz

    def score(estimate: Estimate) -> tuple[float, float]:
        frequency, response = estimate
        inside = (frequency >= BAND[0]) & (frequency <= BAND[1])
        truth = deflection_response(plant, RATE, frequency[inside], delay_ticks=1)
        error = np.abs(response[inside] / truth - 1)
        return float(np.median(error)), float(
            error[np.argmin(np.abs(frequency[inside] - resonance))]
        )

    methods = (ours, welch, pyfrf, arx)
    return {method.__name__: min(map(score, method(command, deflection))) for method in methods}


def measure() -> dict[str, float]:
    paper = [errors(PAPER, seed) for seed in range(PAPER_SEEDS)]
    others = [errors(random_plant(seed), seed) for seed in range(RANDOM_PLANTS)]
    figures = {}
    for label, cases in (("paper", paper), ("random", others)):
        for method in cases[0]:
            median, at_resonance = 100 * np.median([case[method] for case in cases], axis=0)
            figures[f"frf_{label}_{method}_median_percent"] = float(median)
            figures[f"frf_{label}_{method}_resonance_percent"] = float(at_resonance)
    ratios = [case["ours"][0] / case["arx"][0] for case in others]
    return figures | {
        "frf_random_error_over_arx": math.exp(np.mean(np.log(ratios))),
        "frf_random_plants_ahead_of_arx": sum(ratio <= 1 for ratio in ratios),
    }


def coverage() -> dict[str, float]:
    """The percentage of lines whose truth is inside their 95% region, as a mean over logs."""
    cases = [(make, kind, None) for make, kinds in COVERAGE_CASES.items() for kind in kinds]
    cases += [(logs.linear_log, kind, "welch") for kind in ("chirp", "noise")]
    figures = {}
    for make, kind, method in cases:
        records = (make(kind, seed) for seed in range(COVERAGE_LOGS))
        shares = [np.mean(log.scores(log.estimate(method)) < logs.RADIUS) for log in records]
        figures[f"{make.__name__}, {kind}, {method or 'default'}"] = 100 * float(np.mean(shares))
    return figures


if __name__ == "__main__":
    print(json.dumps(coverage() if sys.argv[1:] == ["coverage"] else measure(), indent=2))
