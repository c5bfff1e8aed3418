"""Seeded logs of random plants whose exact response is known, for measuring coverage."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import signal

from seadaq.analysis.frf.estimate import frf_of_grid
from seadaq.analysis.frf.even_grid import EvenGrid

RATE = 250
BAND = (1.0, 40.0)
# A complex normal error is within this many times its rms 95 times in 100.
RADIUS = np.sqrt(np.log(20))


@dataclass
class Log:
    signals: dict
    truth: Callable
    period: float | None = None
    gaps: tuple = ()

    def estimate(self, method=None):
        grid = EvenGrid(RATE, self.signals, self.gaps)
        return frf_of_grid(grid, self.period, BAND, method)

    def scores(self, frf):
        """The size of each line's error over its `std`."""
        return np.abs(frf.response - self.truth(frf.frequency)) / frf.std


def mode(hertz, damping):
    speed = 2 * np.pi * hertz
    return np.array([1 / speed**2, 2 * damping / speed, 1])


def held(numerator, denominator):
    """The filter that gives a continuous system's exact samples under a held input."""
    top, bottom, _ = signal.cont2discrete((numerator, denominator), 1 / RATE)
    return top[0], bottom


def response_of(system):
    return lambda frequency: signal.freqz(*system, frequency, fs=RATE)[1]


def between(random, low, high):
    return low * (high / low) ** random.random()


def random_system(random):
    """One mode, or two with a notch between them, with up to two samples of delay."""
    first = between(random, 4, 16)
    numerator, denominator = [1], mode(first, between(random, 0.01, 0.3))
    if random.random() < 0.5:
        numerator = mode(1.5 * first, between(random, 0.01, 0.1))
        denominator = np.polymul(denominator, mode(2.1 * first, between(random, 0.01, 0.1)))
    top, bottom = held(numerator, denominator)
    return np.append(np.zeros(random.integers(3)), top), bottom


def chirp(seconds=20, start=0.5, end=50, shape="logarithmic"):
    return signal.chirp(np.arange(seconds * RATE) / RATE, start, seconds, end, shape, phi=-90)


def multisine(random, periods):
    """Random phases on every line up to 45 Hz. The period is 4 s, and the rms is 1."""
    spectrum = np.zeros(2 * RATE + 1, complex)
    spectrum[1:181] = np.exp(2j * np.pi * random.random(180))
    waveform = np.fft.irfft(spectrum)
    return np.tile(waveform / waveform.std(), periods)


def excitation(kind, random):
    if kind == "multisine":
        return multisine(random, random.integers(3, 9))
    if kind == "noise":
        return random.normal(size=20 * RATE)
    if kind == "pulse":
        return np.repeat([0.0, 20, 0], [RATE // 2, random.integers(2, 400), 4 * RATE])
    return chirp(3 if kind == "short chirp" else 20)


def sensor_noise(random, size):
    """White or low-pass noise, with an rms of 0.1% to 10% of the static response to 1."""
    noise = signal.lfilter([1], [1, -random.choice([0, 0.9])], random.normal(size=size))
    return between(random, 1e-3, 1e-1) * noise / noise.std()


def linear_log(kind, seed):
    """Every second log has a disturbance at the plant's input too."""
    random = np.random.default_rng(seed)
    system, command = random_system(random), excitation(kind, random)
    disturbance = seed % 2 * sensor_noise(random, len(command))
    output = signal.lfilter(*system, command + disturbance) + sensor_noise(random, len(command))
    period = 4 if kind == "multisine" else None
    return Log({"input": command, "output": output}, response_of(system), period)


def closed_loop_log(kind, seed):
    """A mode under derivative feedback, which passes the sensor's noise to the input."""
    random = np.random.default_rng(seed)
    hertz = between(random, 4, 16)
    top, bottom = held([1], mode(hertz, between(random, 0.01, 0.3)))
    controller = 0.5 * RATE / (2 * np.pi * hertz) * np.array([1, -1])
    loop = np.append(bottom, 0) + np.convolve(top, controller)
    injected = excitation(kind, random)
    noise = sensor_noise(random, len(injected))
    command = signal.lfilter(bottom, loop, injected - signal.lfilter(controller, 1, noise))
    output = signal.lfilter(top, bottom, command) + noise
    signals = {"input": command, "output": output, "reference": injected}
    return Log(signals, response_of((top, bottom)), 4 if kind == "multisine" else None)


def swing_of(commands, hertz, damping, friction, hardening):
    """A mass on the spring x + hardening x³, with sticking friction. Each column is one run."""
    step = 2 * np.pi * hertz / RATE
    position, speed = np.zeros((2, commands.shape[1]))
    positions = np.empty(commands.shape)
    for sample, command in enumerate(commands):
        positions[sample] = position
        speed += step * (command - position * (1 + hardening * position**2) - 2 * damping * speed)
        speed -= np.minimum(np.maximum(speed, -step * friction), step * friction)
        position += step * speed
    return positions


def nonlinear_log(kind, seed):
    """A mode with friction, a hardening spring, or a sensor with square and cubic terms.

    The truth is the best linear approximation: the least-squares response over many runs whose
    excitations differ only in their phases. Harmonics and distortion cancel in that mean.
    """
    random = np.random.default_rng(seed)
    flaw = ("friction", "spring", "sensor")[seed % 3]
    if kind == "multisine":
        commands = np.array([multisine(random, 4) for _ in range(100)]).T
        steady = slice(-4 * RATE, None)
    else:
        time = np.arange(20 * RATE) / RATE
        ends = (50, 0.5) if kind == "falling chirp" else (0.5, 50)
        shape = "linear" if kind == "linear chirp" else "logarithmic"
        sweeps = [
            signal.chirp(time, ends[0], 20, ends[1], shape, phi=phase)
            for phase in random.uniform(0, 360) + np.arange(45) * 4
        ]
        fade = signal.windows.tukey(len(time), 0.04)
        commands = np.pad(np.array([*sweeps, *np.negative(sweeps)]) * fade, ((0, 0), (0, RATE))).T
        steady = slice(None)
    damping, size = between(random, 0.05, 0.2), between(random, 0.02, 0.2)
    friction, hardening = size * (flaw == "friction"), size * damping**2 * (flaw == "spring")
    outputs = swing_of(commands, between(random, 4, 12), damping, friction, hardening)
    if flaw == "sensor":
        share = outputs / np.abs(outputs).max()
        outputs *= 1 + size * (share + share**2)
    inputs, responses = (np.fft.rfft(each[steady], axis=0) for each in (commands, outputs))
    best = np.sum(responses * inputs.conj(), axis=1) / (np.sum(np.abs(inputs) ** 2, axis=1) + 1e-9)
    bins = np.fft.rfftfreq(len(outputs[steady]), 1 / RATE)
    output = outputs[:, 0] + sensor_noise(random, len(outputs))
    return Log(
        {"input": commands[:, 0], "output": output},
        lambda frequency: np.interp(frequency, bins, best),
        4 if kind == "multisine" else None,
    )


def coarse_encoder_log(kind, seed):
    """An encoder without noise, whose count is 3% to 100% of the static response to 1."""
    random = np.random.default_rng(seed)
    system, command = random_system(random), excitation(kind, random)
    count = between(random, 0.03, 1)
    output = count * np.floor(signal.lfilter(*system, command) / count + random.random())
    period = 4 if kind == "multisine" else None
    return Log({"input": command, "output": output}, response_of(system), period)


def with_gaps(log, missing):
    """The log with straight lines in place of the `missing` samples."""
    missing[[0, -1]] = False
    index = np.arange(len(missing))
    signals = {
        name: np.interp(index, index[~missing], values[~missing])
        for name, values in log.signals.items()
    }
    edges = np.flatnonzero(np.diff(missing)) + 1
    return Log(signals, log.truth, log.period, tuple(map(tuple, edges.reshape(-1, 2).tolist())))


def clipped_log(kind, seed):
    """The samples beyond 60% to 90% of the output's peak are gaps."""
    log = linear_log(kind, seed)
    size = np.abs(log.signals["output"])
    return with_gaps(log, size > np.random.default_rng([seed, 1]).uniform(0.6, 0.9) * size.max())


def dropout_log(kind, seed):
    """1 to 30 gaps of 1 to 100 samples."""
    log, random = linear_log(kind, seed), np.random.default_rng([seed, 1])
    missing = np.zeros(len(log.signals["output"]), dtype=bool)
    for start in random.integers(len(missing), size=round(between(random, 1, 30))):
        missing[start : start + round(between(random, 1, 100))] = True
    return with_gaps(log, missing)


def spliced_log(kind, seed):
    """1 to 12 pieces of up to 0.4 s are cut out, and a gap of 2 samples marks each joint."""
    log, random = linear_log(kind, seed), np.random.default_rng([seed, 1])
    kept = np.ones(len(log.signals["output"]), dtype=bool)
    for start in random.integers(len(kept), size=random.integers(1, 13)):
        kept[start : start + random.integers(5, 100)] = False
    jumps = np.diff(np.flatnonzero(kept)) > 1
    cut = Log({name: values[kept] for name, values in log.signals.items()}, log.truth)
    return with_gaps(cut, np.append(jumps, False) | np.append(False, jumps))
