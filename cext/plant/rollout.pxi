"""The Python side of rollout.pxd."""

cimport cython
from libc.math cimport ceil, expm1

from cext.plant cimport rollout

import numpy as np


@cython.boundscheck(False)
@cython.wraparound(False)
def roll_out(
    plant,
    const double[::1] time,
    const double[::1] torque,
    start,
    *,
    bint locked,
    double lag,
    double dead_time,
    double backlash,
    double load_friction,
    double hardening,
    double twist,
    double longest_step,
):
    """The motor's angle and the deflection at each `time`, with each `torque` held to the next.

    `start` is the motor's angle and speed and the load's, at the first time. `hardening` is
    the share of the spring's torque that is cubic at a deflection of `twist`, where the torque is
    the same as a linear spring's.
    """
    cdef rollout.Model model = model_of(plant, locked)
    model.half_play, model.load_friction = model.alpha * backlash / 2, load_friction
    model.cubic = model.stiffness * hardening / twist**2
    model.stiffness *= 1 - hardening
    cdef rollout.State after, state = rollout.State(start[0], start[1], start[2], start[3])
    cdef Py_ssize_t row, part, steps, shown = 0, rows = time.shape[0]
    if rows < 2 or torque.shape[0] != rows:
        raise ValueError("time and torque need the same length, of 2 or more")
    angles = np.empty((2, rows))
    cdef double[:, ::1] out = angles
    cdef double now, span, ahead, behind = 0, step = 0, decay = 1, mean = 0, tilt = 0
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
            model.grip = 0 if locked else 1 / (model.load_mobility * step)
            if row:
                behind += torque[row - 1] - torque[row]
            for part in range(steps):
                now = time[row] + part * step
                after = rollout.advance(
                    &model, state, torque[row] + behind * (mean - tilt / 2),
                    behind * tilt / step, step,
                )
                behind *= 1 - decay
                # A dead time at the input is the same as one at the output.
                last = row == rows - 2 and part == steps - 1
                while shown < rows and (last or time[shown] - dead_time <= now + step):
                    ahead = time[shown] - dead_time - now
                    out[0, shown] = rollout.between(
                        state.motor, state.motor_speed, after.motor, after.motor_speed, step, ahead
                    )
                    out[1, shown] = model.beta * out[0, shown] - model.alpha * rollout.between(
                        state.load, state.load_speed, after.load, after.load_speed, step, ahead
                    )
                    shown += 1
                state = after
    return angles


cdef rollout.Model model_of(plant, bint locked) except *:
    cdef rollout.Model model
    model.alpha, model.beta, model.stiffness = plant.alpha, plant.beta, plant.stiffness
    model.motor_damping, model.load_damping = plant.motor_damping, plant.load_damping
    model.spring_damping, model.friction = plant.spring_damping, plant.motor_friction
    cdef double sprung = plant.spring_inertia
    model.load_mobility = 0 if locked else 1 / (plant.load_inertia + sprung * plant.alpha**2)
    model.coupling = sprung * model.alpha * model.beta * model.load_mobility
    model.motor_mobility = 1 / (
        plant.motor_inertia + sprung * model.beta * (model.beta - model.alpha * model.coupling)
    )
    return model
