"""Seeded random sizes for the joints of tests and benchmarks."""

import math

import numpy as np


def draws(seed):
    """The generator, a log-uniform draw, and the same draw that is 0 one time in five."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return float(math.exp(random.uniform(math.log(low), math.log(high))))

    def perhaps(low, high):
        return between(low, high) * bool(random.random() > 0.2)

    return random, between, perhaps
