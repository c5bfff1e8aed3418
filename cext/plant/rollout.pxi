"""The Python side of rollout.pxd."""

cimport cython
from libc.math cimport ceil, expm1

from cext.plant cimport rollout

import numpy as np


@cython.boundscheck(False)
@cython.wraparound(False)
def roll_out(
    plant, const double[::1] time, const double[::1] torque, start,
    *, bint locked, double longest_step,
):
    """The motor's angle and the deflection at each `time`, with each `torque` held to the next.

    `start` is the motor's angle and speed and the load's, at the first time.
    """
    cdef rollout.Model model = rollout.model_of(plant, locked)
    cdef double lag = plant.current_lag, dead_time = plant.delay - lag
    cdef rollout.State after, state = rollout.State(start[0], start[1], start[2], start[3])
    cdef Py_ssize_t row, part, steps, done = 0, rows = time.shape[0]
    if rows < 2 or torque.shape[0] != rows:
        raise ValueError("time and torque need the same length, of 2 or more")
    angles = np.empty((2, rows))
    cdef double[:, ::1] out = angles
    cdef double now, span, ahead, lag_error = 0, step = 0, decay = 1, mean = 0, tilt = 0
    cdef bint last
    with nogil:
        for row in range(rows - 1):
            span = time[row + 1] - time[row]
            steps = <Py_ssize_t>ceil(span / longest_step)
            if lag > 0 and not -1e-9 < step * steps / span - 1 < 1e-9:
                # The straight line with the same area and moment as the lag's exponential.
                decay = -expm1(-span / steps / lag)
                mean = decay * lag * steps / span
                tilt = 12 * (lag * steps / span * (mean - 1 + decay) - mean / 2)
            step = span / steps
            # The load's friction is at most what would stop it within a step.
            model.stopping_damping = 0 if locked else 1 / (model.load_mobility * step)
            if row:
                lag_error += torque[row - 1] - torque[row]
            for part in range(steps):
                now = time[row] + part * step
                after = rollout.advance(
                    &model, state, torque[row] + lag_error * (mean - tilt / 2),
                    lag_error * tilt / step, step,
                )
                lag_error *= 1 - decay
                # A dead time at the input is the same as one at the output.
                last = row == rows - 2 and part == steps - 1
                while done < rows and (last or time[done] - dead_time <= now + step):
                    ahead = time[done] - dead_time - now
                    out[0, done] = rollout.interpolate(
                        state.motor, state.motor_speed, after.motor, after.motor_speed, step, ahead
                    )
                    out[1, done] = model.beta * out[0, done] - model.alpha * rollout.interpolate(
                        state.load, state.load_speed, after.load, after.load_speed, step, ahead
                    )
                    done += 1
                state = after
    return angles
