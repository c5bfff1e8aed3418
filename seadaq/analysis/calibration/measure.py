"""The actuator's own values from staircases and sweeps, each put to the acceptance test."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from seadaq.analysis.calibration import acceptance
from seadaq.analysis.calibration.equations import Equations, fit_equations
from seadaq.analysis.calibration.pooling import Conflict, Disagreement, require_agreement
from seadaq.analysis.findings import Findings, Note
from seadaq.analysis.identify.recordings import (
    Run,
    equations_of_run,
    identify_runs,
    with_ratio_doubt,
    with_staircases,
)
from seadaq.analysis.identify.result import Identification, Parameter
from seadaq.analysis.static.efficiency import EfficiencyFit, fit_holds
from seadaq.analysis.static.holds import join_holds
from seadaq.analysis.static.recordings import (
    driven,
    efficiency_of_run,
    has_load_cell,
    spring_of_run,
)
from seadaq.analysis.static.spring import SpringFit
from seadaq.errors import AnalysisError

Runs = Mapping[str, Run]
"""By name, from the oldest."""


@dataclass
class Accepted:
    """The results that passed, and the recordings that they came from."""

    efficiency: EfficiencyFit | None = None
    spring: SpringFit | None = None
    identification: Identification | None = None
    staircases: dict[str, Run] = field(default_factory=dict)
    sweeps: dict[str, Run] = field(default_factory=dict)
    stiffness: float | None = None
    """What a sweep should find, where the staircases fix the scale of the torque."""
    swept: Parameter | None = None
    """The stiffness in the newest sweep's equations of motion."""
    ratio_doubt: float = 0.0
    """The relative standard deviation that the sweeps leave on the gear ratio."""
    confirmed: bool = False
    """Whether small staircases agree with the earlier calibration, whose values then stay."""

    @property
    def gain_spread(self) -> float:
        """The relative standard deviation of the efficiency's c1."""
        fit = self.efficiency
        return float(fit.std[0] / fit.coefficients[0]) if fit else 0.0


def measure(findings: Findings, staircases: Runs, sweeps: Runs) -> Accepted:
    """Puts every result into `findings`, accepted or not. Raises only Disagreement."""
    against_all, ratio_doubt = judge_gear_ratio(sweeps)
    accepted = measure_staircases(findings, staircases)
    accepted.ratio_doubt = ratio_doubt
    if not against_all and accepted.spring and (stiffness := findings.standing_stiffness):
        against_all = acceptance.against_measured_stiffness(accepted.spring, stiffness)
    _keep_wider_calibration(findings, accepted)
    contradiction = _measure_sweeps(findings, sweeps, accepted)
    if contradiction and not against_all:
        against_all = _blame(contradiction, accepted)
    if against_all is None:
        return accepted
    findings.leave_out_all(against_all)
    return Accepted()


def _keep_wider_calibration(findings: Findings, accepted: Accepted) -> None:
    fit, spring, earlier = accepted.efficiency, accepted.spring, findings.calibration.efficiency
    if not (fit and earlier and acceptance.only_confirms(fit, earlier)):
        return
    actuator = findings.before.actuator
    accepted.efficiency, accepted.confirmed = None, True
    was_measured = actuator.stiffness_source == "measured"
    if spring and was_measured and acceptance.spring_confirms(spring, actuator.stiffness):
        accepted.spring, accepted.stiffness = None, actuator.stiffness
    text = (
        f"the efficiency up to {fit.range:.3g} Nm agrees with the earlier calibration's, which "
        f"holds up to {earlier.range:.3g} Nm and was kept"
    )
    findings.notes.append(Note("efficiency", ", ".join(accepted.staircases), text))


def judge_gear_ratio(sweeps: Runs) -> tuple[str | None, float]:
    """The newest sweep's objection, and the doubt that remains. An older one's disagrees."""
    shown, doubts = {}, []
    for name, run in sweeps.items():
        if found := fit_equations(run.rows, run.bench, run.experiment):
            shown[name] = found.ratio.value, acceptance.against_gear_ratio(found.ratio, run.bench)
            doubts.append(found.ratio_doubt)
    if shown and (objection := list(shown.values())[-1][1]):
        return objection, 0.0
    require_agreement(shown, lambda old, new: old[1] and f"ratio {old[0]:.4g} against {new[0]:.4g}")
    return None, min(doubts, default=0.0)


def agreed_stiffness(equations: Mapping[str, Equations | None]) -> Parameter | None:
    """By the newest sweep that fixes it. An older one that shows another disagrees."""
    shown = {
        name: each.values["stiffness"]
        for name, each in equations.items()
        if each and acceptance.fixes_values(each)
    }
    require_agreement(shown, acceptance.sweeps_differ)
    return next(reversed(shown.values()), None)


def measure_staircases(findings: Findings, staircases: Runs) -> Accepted:
    fits: dict[str, EfficiencyFit] = {}
    springs: dict[str, SpringFit] = {}
    for name, run in staircases.items():
        fit, spring = _measure_staircase(findings, name, run)
        fits |= {name: fit} if fit else {}
        springs |= {name: spring} if spring else {}
    require_agreement(springs, acceptance.springs_differ)
    require_agreement(fits, acceptance.efficiencies_differ)
    accepted = Accepted(staircases={name: staircases[name] for name in fits | springs})
    if springs:
        name = max(reversed(springs), key=lambda name: np.ptp(springs[name].deflection))
        accepted.spring = findings.show_spring(name, springs[name])
    if fits:
        pooled: EfficiencyFit | None = next(iter(fits.values()))
        if len(fits) > 1:
            holds = join_holds([fit.holds for fit in fits.values()])
            pooled = findings.attempt(
                "efficiency", ", ".join(fits), lambda: fit_holds(holds, tare=True)
            )
        findings.efficiency = pooled
        if pooled and findings.judge(
            "efficiency", ", ".join(fits), acceptance.against_efficiency(pooled)
        ):
            accepted.efficiency = pooled
            accepted.stiffness = (
                accepted.spring.stiffness if accepted.spring else findings.standing_stiffness
            )
    return accepted


def _measure_staircase(
    findings: Findings, name: str, run: Run
) -> tuple[EfficiencyFit | None, SpringFit | None]:
    """What passes of one recording."""
    data = run.rows, run.bench, run.experiment
    fit, spring = findings.attempt("efficiency", name, partial(efficiency_of_run, *data)), None
    if has_load_cell(run.rows):
        spring = findings.attempt("spring", name, partial(spring_of_run, *data))
    if fit is None and spring is None:
        return None, None
    gain = _rough_gain(run) if fit is None else float(fit.coefficients[0])
    against_sensor = acceptance.against_gain(gain, findings.written, fit)
    against_spring = acceptance.against_spring(spring) if spring else None
    if spring and not (against_sensor or against_spring):
        against_sensor = acceptance.against_load_cell(gain, spring, findings.written)
    if fit is not None:
        against_sensor = against_sensor or acceptance.against_readings(fit)
        against_spring = against_spring or acceptance.against_resting_points(fit)
        findings.efficiency = fit
        objection = acceptance.against_commands(run.rows) or against_sensor
        if not has_load_cell(run.rows):
            objection = objection or acceptance.against_backlash(fit)
        if not findings.judge("efficiency", name, objection or acceptance.against_efficiency(fit)):
            fit = None
    if spring is not None:
        findings.show_spring(name, spring)
        if not findings.judge("spring", name, against_sensor or against_spring):
            spring = None
    return fit, spring


def _rough_gain(run: Run) -> float:
    """Checks the load cell's scale where the holds give no efficiency."""
    rows = driven(run.rows)
    rows = rows[np.isfinite(rows["load_cell"])]
    terms = np.column_stack([rows["torque_applied"], np.ones(len(rows))])
    return float(np.linalg.lstsq(terms, rows["load_cell"])[0][0]) / run.bench.actuator.ratio


@dataclass(frozen=True)
class _Contradiction:
    """Sweeps that fit well, but with another stiffness than the measured one."""

    sweeps: Runs
    objection: str
    difference: str


def _measure_sweeps(findings: Findings, sweeps: Runs, accepted: Accepted) -> _Contradiction | None:
    equations = {
        name: equations_of_run(run, findings.before, accepted.efficiency)
        for name, run in sweeps.items()
    }
    sweeps = _usable_sweeps(findings, sweeps, equations, accepted)
    checks = [equations[name] for name in sweeps]
    accepted.swept = agreed_stiffness({name: equations[name] for name in sweeps})
    # The values must refer to the polynomial that the calibration gets, and to no other.
    runs, bench, efficiency = list(sweeps.values()), findings.before, accepted.efficiency
    if accepted.spring and findings.standing_stiffness is None:
        # The earlier stiffness is about to be replaced, so a difference from it is no news.
        replaced = bench.actuator.model_copy(update={"stiffness_source": "nominal"})
        bench = bench.model_copy(update={"actuator": replaced})
    objection, contradiction = None, None

    def identify() -> Identification:
        nonlocal objection, contradiction
        found = identify_runs(
            runs, bench, efficiency=efficiency, likely_stiffness=accepted.stiffness
        )
        # Judged before a staircase joins the fit, whose large deflections would hide the errors.
        objection = acceptance.against_fit(found, checks)
        if objection is None and (
            contradiction := _against_scale(findings, sweeps, found, accepted)
        ):
            objection = contradiction.objection
        if objection or efficiency is None:
            return found
        staircases = list(accepted.staircases.values())
        return with_staircases(
            found,
            runs,
            bench,
            staircases,
            efficiency=efficiency,
            likely_stiffness=accepted.stiffness,
        )

    source = ", ".join(sweeps)
    if sweeps and (found := findings.attempt("parameters", source, identify)):
        findings.identification = found = with_ratio_doubt(found, accepted.ratio_doubt)
        if findings.judge("parameters", source, objection or acceptance.against_values(found)):
            accepted.identification, accepted.sweeps = found, dict(sweeps)
    return contradiction


def _usable_sweeps(
    findings: Findings, sweeps: Runs, equations: Mapping[str, Equations | None], accepted: Accepted
) -> Runs:
    objections = {name: acceptance.against_commands(run.rows) for name, run in sweeps.items()}
    usable = {name: run for name, run in sweeps.items() if objections[name] is None}
    alone = {}
    for name, run in usable.items() if len(usable) > 1 else ():
        # One that gives no model alone, such as a narrow sweep, may still add to the others.
        with suppress(AnalysisError):
            alone[name] = identify_runs(
                [run],
                findings.before,
                efficiency=accepted.efficiency,
                likely_stiffness=accepted.stiffness,
            )
    misfits = {name: acceptance.against_fit(alone[name], [equations[name]]) for name in alone}
    sound = {name: found for name, found in alone.items() if not misfits[name]}
    require_agreement(sound, acceptance.models_differ)
    if sound:
        objections |= misfits
    for name, objection in objections.items():
        if objection:
            findings.judge("parameters", name, objection)
    return {name: run for name, run in sweeps.items() if objections[name] is None}


def _against_scale(
    findings: Findings, sweeps: Runs, found: Identification, accepted: Accepted
) -> _Contradiction | None:
    actuator = findings.before.actuator
    if accepted.spring is None and actuator.stiffness_source != "measured":
        return None
    measured = accepted.spring.stiffness if accepted.spring else actuator.stiffness
    gain_is_measured = (accepted.efficiency or findings.calibration.efficiency) is not None
    swept, earlier = accepted.swept, findings.calibration.swept_stiffness
    if swept and earlier and not (accepted.spring or accepted.efficiency):
        objection = acceptance.against_earlier_sweep(swept, Parameter(earlier[0], earlier[1]))
    else:
        objection = acceptance.against_scale(
            found,
            swept,
            accepted.spring or measured,
            findings.written,
            gain_is_measured=gain_is_measured,
            gain_spread=accepted.gain_spread,
        )
    shown = swept or found.parameters["stiffness"]
    difference = f"stiffness {measured:.4g} against {shown.value:.4g}"
    return _Contradiction(sweeps, objection, difference) if objection else None


def _blame(contradiction: _Contradiction, accepted: Accepted) -> str | None:
    """Between folders the older recordings are of another spring. Within one, nobody knows."""
    sweeps, staircases = contradiction.sweeps, accepted.staircases
    if not staircases:
        return None
    older, newer = sorted((staircases, sweeps), key=lambda runs: [*runs.values()][-1].started)
    newest, run = [*newer.items()][-1]
    if all(each.path.resolve().parent != run.path.resolve().parent for each in older.values()):
        raise Disagreement([Conflict(name, newest, contradiction.difference) for name in older])
    return contradiction.objection
