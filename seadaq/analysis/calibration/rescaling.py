"""A calibration in another scale of torque, and recordings as if they had been made with it."""

import math
from dataclasses import replace

import numpy as np

from seadaq._cext.core import spring_torques
from seadaq.analysis.calibration.weights import WeightScale
from seadaq.analysis.run import ChangedRun, Run
from seadaq.arrays import Floats, Rows
from seadaq.bench.calibration import Calibration
from seadaq.bench.calibration_basis import plausible_gains
from seadaq.bench.schema import Bench
from seadaq.errors import AnalysisError
from seadaq.loop.replay import Replay
from seadaq.model.parameters import TORQUE_KEYS, rescale_torque
from seadaq.model.plant import Plant
from seadaq.model.spring import output_law


def rescaled(calibration: Calibration, weights: WeightScale, config: Bench) -> Calibration:
    """Raises AnalysisError if the motor would then have an implausible efficiency."""
    gain = weights.scale * (config.efficiency.coefficients[0] if config.efficiency else 1.0)
    lowest, highest = plausible_gains(config)
    if not lowest <= gain <= highest:
        raise AnalysisError(
            f"by the weights the motor delivers {gain:.3g} times its command, but only "
            f"{lowest:.2g} to {highest:.2g} is plausible",
            "check the masses, the arm and the torque constant",
        )
    actuator = rescale_torque(calibration.actuator, weights.scale)
    actuator |= {"stiffness_source": "measured", "torque_reference": "delivered"}
    uncertainty = rescale_torque(calibration.uncertainty, weights.scale)
    for key in uncertainty.keys() & TORQUE_KEYS:
        uncertainty[key] = math.hypot(uncertainty[key], weights.relative_std * actuator[key])
    return calibration.model_copy(update={"actuator": actuator, "uncertainty": uncertainty})


def recalibrated(run: Run, calibrated: Bench) -> Run:
    """With the angles and the spring's torque of another calibration."""
    tables = {"actuator": calibrated.physical_actuator, "sensing": calibrated.sensing}
    bench, rows = run.bench.model_copy(update=tables), run.rows
    old, new = (each.physical_actuator.static_plant() for each in (run.bench, bench))
    if bench.sensing != run.bench.sensing:
        rows = Replay(bench, run.setup.get("zero")).redo(rows)
    if rows is not run.rows or output_law(old) != output_law(new):
        torque = _from_rest(new, rows)
        if old.hysteresis:
            # The loop knew how earlier loads had left the spring, which these rows do not show.
            history = run.rows["spring_torque"] - _from_rest(old, run.rows)
            torque += history * new.hysteresis / old.hysteresis
        rows = rows.copy()
        rows["spring_torque"] = torque
    return replace(ChangedRun.of(run), rows=rows, bench=bench)


def _from_rest(plant: Plant, rows: Rows) -> Floats:
    return spring_torques(output_law(plant), np.ascontiguousarray(rows["deflection"], np.float64))
