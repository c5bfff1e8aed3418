"""Clean logs with known answers, and the flaws that real logs have, each of a random size."""

from dataclasses import dataclass, field

import numpy as np
from scipy import signal

from seadaq.analysis.frf.estimate import estimate_frf
from seadaq.analysis.identify.estimate import identify
from seadaq.analysis.static.efficiency import fit_efficiency
from seadaq.analysis.static.spring import fit_spring
from seadaq.analysis.step.metrics import step_metrics
from seadaq.errors import AnalysisError


@dataclass
class Log:
    time: np.ndarray
    signals: dict
    measured: tuple  # the names of the signals that can have a flaw
    truth: object
    put_in: list = field(default_factory=list)

    def keep(self, rows):
        self.time = self.time[rows]
        self.signals = {name: values[rows] for name, values in self.signals.items()}


def sensed(random, values, least=-3.7, most=-2.3):
    """With noise, and half of the time rounded to counts."""
    noise = np.ptp(values) * 10 ** random.uniform(least, most)
    noisy = values + random.normal(0, noise, len(values))
    count = noise * random.uniform(0.3, 2.5)
    return count * np.rint(noisy / count) if random.random() < 0.5 else noisy


def spring_log(random, stretch=1):
    rows, cycles = stretch * random.integers(1500, 5000), random.integers(1, 5)
    phase = np.linspace(0, 2 * np.pi * cycles, rows)
    wave = np.sin(phase) if random.random() < 0.5 else np.arcsin(np.sin(phase))
    deflection, stiffness = random.uniform(0.03, 0.3) * wave, 10 ** random.uniform(0, 3)
    signals = {
        "x": sensed(random, deflection, most=-3),
        "y": sensed(random, stiffness * deflection),
    }
    return Log(np.arange(rows) / 200, signals, ("x", "y"), stiffness)


def spring_hits(log):
    fit = fit_spring(log.signals["x"], log.signals["y"], time=log.time)
    low, high = fit.stiffness_interval
    return [low <= log.truth <= high], fit, fit.stiffness / log.truth - 1


def efficiency_log(random, stretch=1):
    levels, peak = random.integers(4, 8), 10 ** random.uniform(-1, 1.5)
    corners = np.array([0, 1, -1, 0]) * levels
    steps = np.interp(np.arange(4 * levels + 1), np.array([0, 1, 3, 4]) * levels, corners)
    command = np.repeat(steps, stretch * random.integers(100, 300)) * peak / levels
    if random.random() < 0.4:
        command = np.interp(np.linspace(0, 4, len(command)), [0, 1, 3, 4], corners) * peak / levels
    gain, friction = random.uniform(0.5, 0.98), peak * random.uniform(0, 0.02)
    torque, delivered = 0.0, []
    for driven in gain * command:
        torque = min(max(torque, driven - friction), driven + friction)
        delivered.append(torque)
    signals = {"u": command, "y": sensed(random, np.array(delivered))}
    return Log(np.arange(len(command)) / 100, signals, ("y",), gain)


def efficiency_hits(log):
    fit = fit_efficiency(log.signals["u"], log.signals["y"], time=log.time)
    low, high = fit.intervals[0]
    return [low <= log.truth <= high], fit, fit.coefficients[0] / log.truth - 1


def step_log(random, stretch=1):
    speed, damping, gain = random.uniform(15, 60), random.uniform(0.25, 1.5), random.uniform(1, 9)
    time = np.arange(stretch * 4000) / 1000 / stretch
    command = 1.0 * (time >= 1)
    plant = signal.cont2discrete(([speed**2], [1, 2 * damping * speed, speed**2]), time[1])
    share = signal.lfilter(plant[0][0], plant[1], command)
    rising = slice(np.argmax(share >= 0.05), np.argmax(share >= 0.95))
    rise = np.diff(np.interp([0.1, 0.9], share[rising], time[rising]))[0]
    return Log(time, {"u": command, "y": sensed(random, gain * share)}, ("y",), (gain, rise))


def step_hits(log):
    step = step_metrics(log.time, log.signals["u"], log.signals["y"])
    gain, rise = log.truth
    hits = [abs(step.gain - gain) <= step.gain_margin]
    if np.isfinite(step.rise_time):
        hits.append(abs(step.rise_time - rise) <= 2 * step.rise_time_std)
    return hits, step, np.nanmax(np.abs([step.gain / gain - 1, step.rise_time / rise - 1]))


def decay_log(random, stretch=1):
    hertz, damping = random.uniform(1, 12), random.uniform(0.01, 0.08)
    time = np.arange(stretch * 4000) / 200 / hertz / stretch
    rate = 2 * np.pi * hertz * damping / np.sqrt(1 - damping**2)
    swing = np.exp(-rate * time) * np.cos(2 * np.pi * hertz * time)
    return Log(time, {"y": sensed(random, swing)}, ("y",), (hertz, damping))


def decay_hits(log):
    step = step_metrics(log.time, None, log.signals["y"])
    (hertz, damping), found = log.truth, step.ringing
    if found is None:
        return [False], step, np.nan
    hits = [
        abs(found.hz - hertz) <= 2 * found.hz_std,
        abs(found.damping_ratio - damping) <= 2 * found.damping_std,
    ]
    return hits, step, max(abs(found.hz / hertz - 1), abs(found.damping_ratio / damping - 1))


def _chirp(rows, rate):
    time = np.arange(rows) / rate
    return time, signal.chirp(time, 1, time[-1], 40, "logarithmic", phi=-90)


def frf_log(random, stretch=1):
    speed, damping = 2 * np.pi * random.uniform(5, 15), random.uniform(0.03, 0.2)
    time, command = _chirp(stretch * 8000, 500)
    plant = signal.cont2discrete(([speed**2], [1, 2 * damping * speed, speed**2]), time[1])
    output = sensed(random, signal.lfilter(plant[0][0], plant[1], command))
    return Log(time, {"u": command, "y": output}, ("y",), (plant[0][0], plant[1]))


def frf_hits(log):
    frf = estimate_frf(log.signals["u"], log.signals["y"], time=log.time)
    lines = frf.within((1, 40))
    if not len(lines.frequency):
        return [False], frf, np.nan
    truth = signal.freqz(*log.truth, lines.frequency, fs=500)[1]
    errors = np.abs(lines.response - truth)
    return [np.mean(errors <= 1.73 * lines.std)], frf, np.median(errors / np.abs(truth))


def identify_log(random, stretch=1):
    motor, load, stiffness = random.uniform(0.005, 0.02), random.uniform(0.01, 0.04), 40.0
    time, command = _chirp(stretch * 5000, 500)
    spring = stiffness * np.array([[-1 / motor, 1 / motor], [1 / load, -1 / load]])
    damper = -np.diag([0.05 / motor, 0.02 / load])
    motion = np.block([[np.zeros((2, 2)), np.eye(2)], [spring, damper]])
    system = motion, np.array([[0], [0], [1 / motor], [0]]), np.eye(4)[:2], np.zeros((2, 1))
    angles = signal.dlsim(signal.cont2discrete(system, time[1]), command)[1].T
    signals = {"u": command, "x": sensed(random, angles[0], -4.5, -3.7)}
    signals["y"] = sensed(random, angles[1], -4.5, -3.7)
    truth = {"motor_inertia": motor, "load_inertia": load, "stiffness": stiffness}
    return Log(time, signals, ("x", "y"), truth)


def identify_hits(log):
    found = identify(*log.signals.values(), time=log.time)
    pairs = [(found.parameters[key], truth) for key, truth in log.truth.items()]
    hits = [each.interval[0] <= truth <= each.interval[1] for each, truth in pairs]
    return hits, found, max(abs(each.value / truth - 1) for each, truth in pairs)


ANALYSES = {
    "spring": (spring_log, spring_hits),
    "efficiency": (efficiency_log, efficiency_hits),
    "step": (step_log, step_hits),
    "decay": (decay_log, decay_hits),
    "frf": (frf_log, frf_hits),
    "identify": (identify_log, identify_hits),
}


def _stretch(random, values, longest=0.03):
    length = random.integers(4, int(longest * len(values)))
    start = random.integers(20, len(values) - length - 20)
    return slice(start, start + length)


def drift(random, log, values):
    values += np.ptp(values) * random.uniform(-0.03, 0.03) * np.linspace(0, 1, len(values))


def clipping(random, log, values):
    sign = 1 if values.max() > -values.min() else -1
    limit = random.uniform(0.6, 0.95) * (sign * values).max()
    np.clip(values, -limit, limit, out=values)


def wrap(random, log, values):
    period = float(f"{np.ptp(values) * random.uniform(0.4, 1.5):.2g}")
    edge = values.min() + np.ptp(values) * random.uniform(0.2, 0.8)
    values[:] = (values - edge) % period + edge - period


def repeat(random, log, values):
    period = random.integers(2, 7)
    values[:] = values[np.arange(len(values)) // period * period]


def spike(random, log, values):
    span = np.ptp(values)
    for start in random.integers(0, len(values), random.integers(1, 12)):
        height = random.choice([-1, 1]) * span * 10 ** random.uniform(-1.3, 1.5)
        values[start : start + random.choice([1, 1, 1, 2, 3])] += height


def dropout(random, log, values):
    for _ in range(random.integers(1, 4)):
        rows = _stretch(random, values)
        values[rows] = random.choice([0, values[rows.start], np.nan])


def lost_rows(random, log, values):
    log.keep(np.delete(np.arange(len(values)), _stretch(random, values)))


def clock(random, log, values):
    size = random.choice([-1, 1]) * np.ptp(log.time) * 10 ** random.uniform(-2, 1)
    log.time[random.integers(20, len(values) - 20) :] += size


# In the order in which they happen, from the sensor to the file.
FLAWS = (drift, clipping, wrap, repeat, spike, dropout, lost_rows, clock)


def add_flaws(random, log):
    for index in np.sort(random.choice(len(FLAWS), random.integers(1, 4), replace=False)):
        FLAWS[index](random, log, log.signals[random.choice(log.measured)])
        log.put_in.append(FLAWS[index].__name__)


@dataclass
class Outcome:
    log: Log
    hit: float = 0.0  # the share of the results that are within their intervals
    error: float = np.nan
    warnings: tuple = ()
    refusal: str | None = None

    @property
    def is_named(self):
        """Whether a refusal names the rows of a flaw."""
        return self.refusal is not None and " row" in self.refusal


def try_log(analysis, seed, *, flawed):
    random = np.random.default_rng([seed, list(ANALYSES).index(analysis)])
    make, analyse = ANALYSES[analysis]
    log = make(random)
    if flawed:
        add_flaws(random, log)
    try:
        hits, result, error = analyse(log)
    except AnalysisError as refusal:
        return Outcome(log, refusal=str(refusal))
    return Outcome(log, float(np.mean(hits)), error, result.warnings)
