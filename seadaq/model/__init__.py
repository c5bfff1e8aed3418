"""The physics of a series elastic actuator, as pure functions.

Describe an actuator with `Plant`, or start from `paper_plant`. Then `transfer_function`, `criteria`
and `resonances` give its continuous linear model, and `sampled_model` its discrete one.
"""

from seadaq.model.plant import Plant, gearing, paper_plant
from seadaq.model.sampled import SampledModel, sampled_model
from seadaq.model.transfer import (
    Criteria,
    Resonances,
    TransferFunction,
    criteria,
    resonances,
    transfer_function,
)

__all__ = [
    "Criteria",
    "Plant",
    "Resonances",
    "SampledModel",
    "TransferFunction",
    "criteria",
    "gearing",
    "paper_plant",
    "resonances",
    "sampled_model",
    "transfer_function",
]
