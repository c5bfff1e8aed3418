"""Removes from a sweep's response what arrives at another time than the excitation.

A linear system answers a frequency when that is played, and afterwards only rings down. So
whatever grows at another time is no linear response: a harmonic of a lower frequency, or a knock.
A Fourier transform across neighbouring lines shows the time since they were excited. Noise and
multisines excite every line all the time, and nothing is removed from their responses.
"""

import numpy as np

from seadaq.arrays import Complexes, Floats

# In lines. A wider window resolves time better, and a narrower one frequency.
WIDTHS = (256, 128, 64)
OVERLAP = 8
# The window spreads an instant over this many cells to each side, and leaks under -90 dB beyond.
MAIN_LOBE = 4
# Power must be this many times what ringing and noise explain to be removed.
MARGIN = 12
# Close modes beat, so their power can rise, and return after a dip. These powers of the time
# since the excitation limit how fast it rises, and how fast a dip is believed.
FASTEST_RISE, FASTEST_FALL = 4, 7


def gate(output: Complexes, causes: list[Complexes]) -> tuple[Complexes, Floats]:
    """The gated `output`, and the variance of the disturbance that could not be separated.

    All spectra are relative to the phase of the excitation. `causes` are those of whatever can
    start a linear response: the excitation, the ends of the record and its gaps.
    """
    left = np.zeros(len(output))
    for width in WIDTHS:
        if 2 * width <= len(output):
            removed, nearby = _unexplained(output, causes, width)
            output, left = output - removed, left + nearby
    return output, left


def removed_share(removed: Complexes, response: Complexes) -> float:
    return float(np.linalg.norm(removed) / (np.linalg.norm(response) or 1))


def _unexplained(
    output: Complexes, causes: list[Complexes], width: int
) -> tuple[Complexes, Floats]:
    window = np.kaiser(width, 3 * MAIN_LOBE)
    members = np.arange(0, len(output) + width, width // OVERLAP)[:, None] + np.arange(width)

    def cells_of(spectrum: Complexes) -> Complexes:
        return np.fft.ifft(np.pad(spectrum, (width, 2 * width))[members] * window)

    def lines_of(pieces: Complexes | Floats) -> Complexes:
        total = np.zeros(len(output) + 3 * width, dtype=np.complex128)
        np.add.at(total, members, pieces * window)
        return total[width : -2 * width] / (np.sum(window**2) * OVERLAP / width)

    cells = cells_of(output)
    power = np.abs(cells) ** 2
    drive = np.zeros(power.shape)
    for cause in causes:
        profile = np.abs(cells_of(cause)) ** 2
        drive += profile / (profile.max(axis=1, keepdims=True) + 1e-300)
    # The median of the power of complex normal noise is log(2) times its mean.
    noise = np.median(power, axis=1, keepdims=True) / np.log(2)
    explained = np.maximum(_ringing(power, _widened(drive)), noise) + 1e-300
    is_foreign = _widened(power / explained) > MARGIN
    # What is not much more than all the noise does no harm, and the fit should see it as noise.
    is_foreign &= np.mean(power * is_foreign, axis=1, keepdims=True) > MARGIN * noise
    kept = np.where(is_foreign, np.sqrt(explained / np.maximum(power, explained)), 1)
    removed = cells * (1 - kept)

    # What is this near to the excitation in time probably overlaps it too.
    beside = np.r_[1 : MAIN_LOBE + 3, -MAIN_LOBE - 2 : 0]
    nearby = np.sum(np.abs(removed[:, beside]) ** 2, axis=1) / 4 * width**2 / np.sum(window**2)
    return lines_of(np.fft.fft(removed)), lines_of(nearby[:, None] * window).real


def _ringing(power: Floats, drive: Floats) -> Floats:
    """The most of each cell's `power` that can be the ringing of an earlier `drive`."""
    envelope = _widened(power)
    driven = MARGIN * drive * power.max(axis=1, keepdims=True)
    levels, level, age = np.empty(power.shape), envelope[:, 0], np.zeros(len(power))
    for cell in range(power.shape[1]):
        is_driven = (drive[:, cell] > 0.1) | (driven[:, cell] > level)
        age = np.where(is_driven, MAIN_LOBE / 2, age + 1)
        ageing = 1 + 1 / age
        highest = np.maximum(level * ageing**FASTEST_RISE, driven[:, cell])
        level = levels[:, cell] = np.clip(envelope[:, cell], level / ageing**FASTEST_FALL, highest)
    return levels


def _widened(cells: Floats) -> Floats:
    """The largest of each cell and its two neighbours in time."""
    return np.asarray(np.max([np.roll(cells, shift, axis=1) for shift in (-1, 0, 1)], axis=0))
