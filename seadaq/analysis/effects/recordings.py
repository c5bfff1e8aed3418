"""Recordings as records of uncorrected angles that count from one zero."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from seadaq.analysis.design.loop_model import largest_deflection
from seadaq.analysis.effects.estimate import fit_effects
from seadaq.analysis.effects.record import Fixture, Record, Rig, even_records
from seadaq.analysis.effects.result import Effects
from seadaq.analysis.effects.unknowns import SLIDERS
from seadaq.analysis.run import Run
from seadaq.analysis.static.recordings import driven, load_cell_of
from seadaq.analysis.static.spring import SpringFit
from seadaq.arrays import Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.bench.signals import ENCODER_SIGNALS, Flag
from seadaq.bench.tables.sensing import Sensing
from seadaq.loop.replay import Replay
from seadaq.loop.sensing import encoder_weights
from seadaq.model.plant import Plant
from seadaq.model.spring import slider_stiffnesses

_GAIN_STD = 0.2
_STATIC_SPEED = 150.0  # in rad/s: it sets the smoothing where no resonance is known


def rig_of(bench: Bench, reference: Run) -> Rig:
    """Angles count from the zero of `reference`."""
    actuator = bench.actuator
    return Rig(
        *actuator.gearing,
        has_housing=actuator.type != "fsea",
        places=tuple(bench.encoders.fitted),
        weights=np.array(encoder_weights(bench)),
        zero_readings=tuple(_zero_readings(reference) or (0.0, 0.0)),
        is_rotary=actuator.output == "rotary",
        working_deflection=largest_deflection(bench),
    )


def with_spring_of(plant: Plant, rig: Rig) -> Rig:
    """A small sweep cannot improve on the curve that a load cell has measured."""
    known = {key: getattr(plant, key) for key in ("stiffness", "hardening", "asymmetry")}
    known |= dict(zip(SLIDERS, slider_stiffnesses(plant).tolist(), strict=True))
    return replace(rig, known=known | {"spring_range": plant.spring_range})


def has_measured_curve(bench: Bench) -> bool:
    actuator = bench.actuator
    is_linear = not (actuator.hardening or actuator.asymmetry or actuator.hysteresis)
    return actuator.stiffness_source == "measured" and not is_linear


def fit_spring_effects(
    runs: Sequence[Run], bench: Bench, line: SpringFit, torque_of: Callable[[Rows], Floats] | None
) -> Effects | None:
    """The spring's law from staircases with a load cell. None if `line` describes it."""
    rig = replace(rig_of(bench, runs[-1]), gain_std=_GAIN_STD)
    records = [
        each for run in runs for each in records_of(run, rig, torque_of, with_load_cell=True)
    ]
    start = replace(bench.physical_actuator.static_plant(), stiffness=line.stiffness)
    if math.isnan(start.motor_inertia):
        start = replace(start, motor_inertia=rig.beta**2 * line.stiffness / _STATIC_SPEED**2)
    if (effects := fit_effects(records, rig, start, _STATIC_SPEED)) is None:
        return None
    # The line takes a load cell's drift for a part of the stiffness.
    found = effects.parameters["stiffness"]
    is_biased = abs(found.value - line.stiffness) > 2 * max(found.std, line.stiffness_std)
    return effects if effects.evidence or is_biased else None


def records_of(
    run: Run,
    rig: Rig,
    torque_of: Callable[[Rows], Floats] | None,
    *,
    with_load_cell: bool = False,
) -> Iterator[Record]:
    """`torque_of` gives the motor's torque for each row, if that is known."""
    rows = run.rows
    if run.bench.sensing != Sensing():
        uncorrected = run.bench.model_copy(update={"sensing": Sensing()})
        rows = Replay(uncorrected, run.setup.get("zero")).redo(rows)
    rows = driven(rows)
    rows = rows[(rows["flags"] & Flag.DRIVER_LIMITED) == 0]
    angles = np.array([rows[ENCODER_SIGNALS[place]] for place in rig.places])
    time = rows["time"]
    usable = np.isfinite(angles.sum(axis=0) + time + rows["torque_applied"])
    usable[1:] &= time[1:] > np.fmax.accumulate(time)[:-1]
    rows, angles = rows[usable], angles[:, usable]
    readings = _zero_readings(run) or rig.zero_readings
    for index, place in enumerate(rig.places):
        if run.bench.is_absolute(place):
            angles[index] += math.remainder(readings[index] - rig.zero_readings[index], math.tau)
    fixture: Fixture = run.experiment.fixture if run.experiment else "moved"
    cell = load_cell_of(rows) if with_load_cell and fixture == "locked" else None
    if cell is not None and np.isnan(cell).all():
        cell = None
    if len(rows) and (torque_of or cell is not None):
        torque = torque_of(rows) if torque_of else None
        is_sweep = run.experiment is None or run.experiment.states_band
        is_reference = _zero_readings(run) == [*rig.zero_readings]
        for record in even_records(run.path.name, fixture, rows["time"], angles, torque, cell):
            yield replace(record, is_sweep=is_sweep, has_reference_zero=is_reference)


def sensing_of(effects: Effects, reference: Run) -> Sensing:
    """The corrections that stay valid after a power cycle."""
    bench, zero = reference.bench, reference.setup.get("zero")
    skew = effects.parameters.get("encoder_skew")
    found: dict[str, object] = {"encoder_skew": skew.value if skew else 0.0}
    absolute = [place for place in bench.encoders.fitted if zero and bench.is_absolute(place)]
    for place in set(absolute) & effects.encoder_errors.keys():
        found[f"{place}_encoder_error"] = effects.encoder_errors[place]
    if zero and absolute and effects.evidence:
        pairs = zip(bench.encoders.fitted.items(), effects.relaxed_angles, strict=True)
        found["relaxed_counts"] = [
            (zero[place] + angle / (encoder.sign * encoder.step)) % encoder.wraps_at
            for (place, encoder), angle in pairs
        ]
    return Sensing.model_validate(found)


def _zero_readings(run: Run) -> Sequence[float] | None:
    if not (zero := run.setup.get("zero")):
        return None
    return [
        each.sign * each.step * zero[place] for place, each in run.bench.encoders.fitted.items()
    ]
