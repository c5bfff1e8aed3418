"""The motion that an encoder can hide inside one count.

Without noise to dither it, rounding makes the same error in every cycle. So averaging does not
reduce that error, and no residual shows it.
"""

from collections.abc import Iterator

import numpy as np

from seadaq.arrays import Floats, Indices, Mask

# With half a count of noise, a reading seldom rests for this many samples, or goes back and
# forth between the same two values this many times.
SHORTEST_REST, FEWEST_TOGGLES = 6, 16
DRAWS = 4


def hidden_motion(excitation: Floats, output: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Errors of the input and the output, as `FilledGaps.errors` gives them."""
    is_still = output[1:] == output[:-1]
    # An output that moves just as often as the excitation only copies it, and has no counts.
    moves, commanded = np.count_nonzero(~is_still), np.count_nonzero(np.diff(excitation))
    if abs(moves - commanded) <= 0.01 * commanded + 1 or not is_still.any():
        return
    starts = np.flatnonzero(np.append(True, ~is_still))
    lengths, readings = np.diff(starts, append=len(output)), output[starts]
    steps = np.diff(readings, prepend=readings[1])

    # Any swing from nearly 0 to two counts makes the reading toggle by one count.
    toggles = _in_long_rows(np.r_[False, readings[2:] == readings[:-2], False], FEWEST_TOGGLES)
    if toggles.any():
        yield np.zeros(len(output)), np.repeat(0.3 * steps * toggles, lengths)

    # While the reading rests, the output may follow the excitation within the count.
    rests = (lengths >= SHORTEST_REST) & ~toggles
    if rests.any():
        # Not the very smallest step, which may be that to a repaired sample.
        count = np.quantile(np.abs(steps), 0.05, method="lower")
        resting = np.repeat(rests, lengths)
        swing = count * _swing(excitation[resting], lengths[rests])
        # These errors cancel once the reading wanders over several counts, whatever moves it.
        angle = np.pi / 3 * np.rint((readings[rests] - readings[0]) / count)
        for weight in (np.cos(angle), np.sin(angle)):
            error = np.zeros(len(output))
            error[resting] = swing * np.repeat(weight, lengths[rests])
            yield np.zeros(len(output)), error

        # While the excitation rests too, the output may be anywhere within the count.
        held = np.add.reduceat(np.diff(excitation, append=0) != 0, starts) <= lengths // 4
        random = np.random.default_rng(0)
        for _ in range(DRAWS if held.any() else 0):
            offsets = held * random.uniform(-count / 2, count / 2, len(held)) / np.sqrt(DRAWS)
            yield np.zeros(len(output)), np.repeat(offsets, lengths)


def _in_long_rows(marks: Mask, least: int) -> Mask:
    """The marks that belong to a row of `least` or more."""
    rows = np.cumsum(~marks)
    return np.asarray(marks & (np.bincount(rows, marks)[rows] >= least))


def _swing(values: Floats, lengths: Indices) -> Floats:
    """Each stretch of `values` about its mean, with the rms of an error of rounding to 1."""
    firsts = np.cumsum(lengths) - lengths

    def mean(of: Floats) -> Floats:
        return np.repeat(np.add.reduceat(of, firsts) / lengths, lengths)

    swing = values - np.repeat(values[firsts], lengths)
    swing -= mean(swing)
    return np.asarray(np.clip(swing / (np.sqrt(12 * mean(swing**2)) + 1e-300), -0.5, 0.5))
