"""A bench's feedback loops as systems of python-control."""

import math
from typing import Any

import numpy as np

from seadaq.analysis.design.check import Loop
from seadaq.arrays import Floats
from seadaq.model.closed_loop import LOOP_INPUTS, LOOP_OUTPUTS, close_loop
from seadaq.model.python_control import import_control
from seadaq.model.stability import linear_bandwidth, tracking_matrices

Matrices = tuple[Floats, Floats, Floats]


def open_loops(loop: Loop, *, discrete: bool) -> list[Any]:
    """For each case: L, opened at the motor's torque and signed for negative feedback."""
    cases, law = loop
    opened = close_loop(cases, law, 0.0)
    commands = close_loop(cases, law).c[0, :, LOOP_OUTPUTS.index("command")]
    inputs = opened.b[0, :, :, LOOP_INPUTS.index("disturbance")]
    return [
        _system(matrices, cases.rate, discrete=discrete)
        for matrices in zip(opened.a[0], inputs, -commands, strict=True)
    ]


def closed_loop(loop: Loop, *, discrete: bool) -> Any:
    """For the first case: from the requested torque to the spring's, both at the output."""
    matrices, rate = tracking_matrices(*loop), loop[0].rate
    return _system(matrices, rate, discrete=discrete, exact_at=linear_bandwidth(*loop))


def _system(matrices: Matrices, rate: float, *, discrete: bool, exact_at: float = 0.0) -> Any:
    """The bilinear transform keeps every margin, and the frequency `exact_at` in Hz.

    python-control 0.10 finds a wrong bandwidth for a discrete system, and uncertain margins.
    """
    a, b, c = _without_idle_states(*matrices)
    control = import_control()
    if discrete:
        return control.ss(a, b[:, None], c[None], 0, 1 / rate)
    half_turn = math.pi * exact_at / rate
    scale = 2 * rate * (half_turn / math.tan(half_turn) if exact_at else 1)
    inverse, unit = np.linalg.inv(a + np.eye(len(a))), np.eye(len(a))
    on_input, on_state = 2 * scale * inverse @ b, c @ inverse
    return control.ss(
        scale * inverse @ (a - unit), on_input[:, None], on_state[None], -on_state @ b
    )


def _without_idle_states(a: Floats, b: Floats, c: Floats) -> Matrices:
    """Drops the states that the input cannot reach, or that the output cannot see."""
    reaches = np.linalg.matrix_power((a != 0) | np.eye(len(a), dtype=bool), len(a))
    kept = (reaches @ (b != 0)) & ((c != 0) @ reaches)
    return a[np.ix_(kept, kept)], b[kept], c[kept]
