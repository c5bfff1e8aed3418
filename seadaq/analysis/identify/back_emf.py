"""The torque that a driver's PI current loop loses while the back-EMF changes.

The loop's error is the back-EMF's rate over the integral gain, so it looks like more rotor inertia.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.laguerre import laggauss

from seadaq.analysis.effects.record import even_records
from seadaq.analysis.effects.result import Evidence
from seadaq.analysis.effects.window import Window, advanced
from seadaq.analysis.numerics import jackknife_std, scaled_lstsq
from seadaq.analysis.run import Run
from seadaq.analysis.static.recordings import driven
from seadaq.arrays import Complexes, Floats, Mask, Rows
from seadaq.bench.signals import Flag

# Holding a row's mean until the next row loses gain twice, and this filter puts it back.
_HOLD_COMPENSATION = np.array([-1, 14, -1]) / 12
_WINDOW_CYCLES = 2.5  # of the sweep's highest frequency
_BLOCKS = 10  # the parts of the record that the jackknife leaves out in turn
_LEAST_LOSS, _LEAST_RELATIVE_STD, _LONGEST_LAG = 0.003, 0.015, 0.01
_UNUSABLE = Flag.OUTLIER | Flag.DRIVER_LIMITED


class BackEmf(NamedTuple):
    inertia: float = 0.0  # in Nm of command for a rad/s²
    lag: float = 0.0
    relative_std: float = 0.0  # of `inertia`

    def net_command(self, rows: Rows) -> Floats:
        """The command that an ideal current source would need for the same torque."""
        command, time = rows["torque_applied"].astype(np.float64), rows["time"]
        if not self.inertia:
            return command
        usable = np.isfinite(time + rows["motor_angle"])
        usable[1:] &= time[1:] > np.fmax.accumulate(time)[:-1]
        if np.count_nonzero(usable) <= len(_HOLD_COMPENSATION):
            return command

        from scipy.interpolate import CubicSpline  # slow to import

        time = time[usable]
        speed = CubicSpline(time, rows["motor_angle"][usable]).derivative()
        # A first-order lag is a mean over the past, with weights that decay exponentially.
        lagged = sum(
            weight * speed(np.clip(time - lags * self.lag, time[0], time[-1]))
            for lags, weight in zip(*laggauss(4), strict=True)
        )
        acceleration = np.append(np.diff(lagged) / np.diff(time), 0)
        command[usable] -= self.inertia * np.convolve(acceleration, _HOLD_COMPENSATION, "same")
        return command

    def net_share(self, hertz: Floats, angle_response: Complexes) -> Complexes:
        """`net_command` over the command. `angle_response` is the motor's angle over the former."""
        s = 2j * np.pi * hertz
        return np.asarray(1 / (1 + self.inertia * s**2 / (1 + self.lag * s) * angle_response))

    def evidence(self, run: Run, most_points: int) -> Evidence | None:
        """At the output: the measured torque less the command, and what this loss makes of that."""
        if (smoothed := _smoothed(run)) is None:
            return None
        command, rate, _, _, acceleration, jerk, _, measured = smoothed.T
        ratio, modelled = run.bench.actuator.ratio, -self.inertia * acceleration
        unexplained = np.full(len(measured), np.nan)
        if np.isfinite(measured).all():
            others = np.column_stack([command, rate, jerk, np.ones(len(command))])
            unexplained = measured - others @ scaled_lstsq(others, measured - modelled)
        points = np.array([acceleration, ratio * unexplained, ratio * modelled])
        position, unexplained, shown = points[:, :: len(command) // most_points + 1]
        return Evidence("motor_acceleration", position, unexplained, shown, np.abs(points[2]).max())


def back_emf_of(run: Run) -> BackEmf:
    """From the driver's settings, unless it has none or `torque_measured` contradicts them.

    A polled driver's filters and timing bias the measured value, so the settings come first.
    """
    stated, measured = _from_settings(run.setup), _measured(run)
    std = math.hypot(*(each.relative_std * each.inertia for each in (stated, measured)))
    contradicts = measured.inertia and abs(measured.inertia - stated.inertia) > 3 * std
    return measured if contradicts else stated


def _from_settings(setup: Mapping[str, Any]) -> BackEmf:
    """From what the handshake wrote into a recording's setup."""
    match setup:
        case {
            "device": {"back_emf": {"inertia": float(), "lag": float(), "relative_std": float()}}
        }:
            return BackEmf(*(setup["device"]["back_emf"][key] for key in BackEmf._fields))
    return BackEmf()


def _smoothed(run: Run) -> Floats | None:
    """Columns of a sweep: the command with 2 derivatives, the speed with 3, the measured torque."""
    if not (band := run.experiment and run.experiment.band_at(run.bench.device.rate)):
        return None
    rows = driven(run.rows)
    time, command = rows["time"], rows["torque_applied"].astype(np.float64)
    is_measured = np.isfinite(rows["torque_measured"]).any()
    signals = np.array([rows["motor_angle"], rows["torque_measured"] if is_measured else command])
    usable = np.isfinite(signals.sum(axis=0) + command) & (rows["flags"] & _UNUSABLE == 0)
    usable[1:] &= time[1:] > np.fmax.accumulate(time)[:-1]
    parts = []
    for record in even_records("", "moved", time[usable], signals[:, usable], command[usable]):
        window = Window.lasting(_WINDOW_CYCLES / band[1], record.step)
        if record.torque is not None and len(record.torque) > 4 * window.samples:
            # A held command acts half a step late.
            torque, (angle, measured) = advanced(record.torque, -0.5), record.angles
            reading = window.smooth(measured, 0) + (0 if is_measured else np.nan)
            parts.append(
                [*window.smooth(torque, 0, 1, 2), *window.smooth(angle, 1, 2, 3, 4), *reading]
            )
    return np.hstack(parts).T if parts else None


def _measured(run: Run) -> BackEmf:
    """Regresses the measured torque on the command and on the motor's acceleration."""
    if not np.isfinite(run.rows["torque_measured"]).any() or (smoothed := _smoothed(run)) is None:
        return BackEmf()
    design, measured = np.hsplit(smoothed, [-1])
    design = np.column_stack([design, np.ones(len(design))])

    def solved(kept: Mask) -> tuple[float, float]:
        gain, by_rate, _, _, by_acceleration, by_jerk, *_ = scaled_lstsq(
            design[kept], measured[kept, 0]
        )
        with np.errstate(all="ignore"):
            # The lag counts from the command's own way to the shaft.
            lag = by_rate / gain - by_jerk / by_acceleration
            return float(-by_acceleration / gain), float(lag)

    blocks = np.arange(len(design)) * _BLOCKS // len(design)
    inertia, lag = solved(blocks >= 0)
    std = jackknife_std(np.array([solved(blocks != block)[0] for block in range(_BLOCKS)]))
    # A driver that only repeats its command gives an inertia that is tiny, but may look certain.
    loss = inertia * np.std(design[:, 4]) / np.std(design[:, 0])
    if not (inertia > 4 * std and loss > _LEAST_LOSS and abs(lag) < _LONGEST_LAG):
        return BackEmf()
    return BackEmf(inertia, lag, math.hypot(std / inertia, _LEAST_RELATIVE_STD))
