"""The Python side of sensing/spring.pxd."""

cimport cython

from cext.sensing cimport spring as springs

import numpy as np


@cython.boundscheck(False)
@cython.wraparound(False)
def spring_torques(springs.SpringLaw law, const double[::1] deflections, double history=0):
    """The torque at each deflection in turn. `history` is how far it had moved before them."""
    cdef springs.SpringState state
    cdef Py_ssize_t index
    torques = np.empty(deflections.shape[0])
    cdef double[::1] out = torques
    springs.preload(&law, &state, history)
    with nogil:
        for index in range(deflections.shape[0]):
            out[index] = springs.spring_torque(&law, &state, deflections[index])
    return torques
