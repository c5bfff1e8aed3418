"""The search for the gains of the torque loop."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seadaq.arrays import Floats
from seadaq.model import closed_loop
from seadaq.model.closed_loop import PlantCase, PlantCases, close_loop, least_damping
from seadaq.model.control_law import ControlLaw, Coupling, Gains
from seadaq.model.plant import LinearPlant
from seadaq.model.sampled import SAMPLED_OUTPUTS
from seadaq.model.transfer import resonances, transfer_function

BACKDRIVE_HZ = 1.0
SLOW_HZ = 0.3  # an error at this frequency lasts for about half a second
LEAK = 0.05
# The search aims at this fraction of each goal, so that rounding and a finer grid cannot break it.
GOAL_MARGIN = 0.96
# A controller must stay stable with its elements this much stronger.
ELEMENT_MARGIN = 1.15
# An integral winds up while friction holds the motor, which no linear figure shows. So it has to
# beat the observer by this much, in the logarithm of the bandwidth.
INTEGRAL_PENALTY = 0.25
FRICTION_WEIGHT = 12.0
# In rad/s. A slower observer does nothing useful, and its poles near 1 drown in rounding errors.
SLOWEST_OBSERVER = 0.6
MAX_STEP_TICKS = 4096
_HALF_POWER = math.sqrt(0.5)
_UNSTABLE_COST = 1e3


@dataclass(frozen=True, kw_only=True)
class Goals:
    peak_sensitivity: float = 2.0
    overshoot: float = 0.1
    damping_ratio: float = 0.35
    backdrive_ratio: float = 0.1
    noise: float = 0.05
    controller_noise: float = 0.1
    """Looser, because a virtual damper differentiates the encoder's noise once more."""
    amplitude: float = 0.05
    """The fraction of full torque for which the bandwidth must hold without saturating."""
    bandwidth_hz: float | None = None
    """None asks for the highest."""

    @property
    def controller_sensitivity(self) -> float:
        """Looser, because a virtual damper at the motor uses up the same margin as the loop."""
        return 1.75 * self.peak_sensitivity


class Performance(NamedTuple):
    """Of the torque loop with no elements, by candidate."""

    bandwidth_hz: Floats
    """Locked, from the set-point to the spring's torque."""
    peak_sensitivity: Floats
    """The worst in any case, free or locked."""
    controller_sensitivity: Floats
    """The same with each virtual mechanism in the loop. The other figures have none."""
    overshoot: Floats
    """Of the spring's torque after a step, locked."""
    output_overshoot: Floats
    """Of the true output torque, which includes that of the spring's inertia and damping."""
    sag: Floats
    """How far below the step the spring's torque still falls, after one period of the bandwidth."""
    late_error: Floats
    """What is left of the step's error after half a second, or two cycles of the resonance."""
    dip: Floats
    """How far below 1 the gain falls, up to two thirds of the bandwidth."""
    damping_ratio: Floats
    """Of the weakest pole, locked. It shows ringing that the set-point's weights would hide."""
    backdrive_ratio: Floats
    """The torque that resists moving the load at `BACKDRIVE_HZ`, over that with the motor off."""
    friction_error: Floats
    """The largest error from friction plus the one that lasts, as a fraction of full torque."""
    noise: Floats
    """The RMS command that the encoders' counts cause, as a fraction of full torque."""
    controller_noise: Floats
    """The same under the noisiest virtual mechanism."""
    full_bandwidth_amplitude: Floats
    """The largest sine that reaches the bandwidth unsaturated, as a fraction of full torque."""


class Requirement(NamedTuple):
    """Plant cases on which the loop must be stable, and the spring's slope in them."""

    cases: PlantCases
    model: LinearPlant


class GainEvaluator:
    """Evaluates gains on plant cases. The first is nominal, and the second the least stable."""

    def __init__(
        self,
        law: ControlLaw,
        cases: Sequence[PlantCase],
        mechanisms: Sequence[tuple[Coupling, ...]],
        *,
        torque_count: float,
        full_torque: float,
        friction: float = 0.0,
        counts: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        """`friction` is the torque at the output that a small motion has to overcome.

        `counts` are the steps of the motor's and the load's position, at the output.
        """
        self.mechanisms, self.friction = mechanisms, friction
        self.law, self.torque_count, self.full_torque = law, torque_count, full_torque
        fixtures = [dataclasses.replace(c, locked=lock) for lock in (True, False) for c in cases]
        self.cases = PlantCases(fixtures, law.rate)
        self.locked = PlantCases(fixtures[:1], law.rate)
        to_output = transfer_function(cases[0].plant, "output_torque", locked=True)
        self.feedthrough = to_output.high_frequency_gain * cases[0].gain / cases[0].plant.gear_ratio
        """The fraction of a command that reaches the output directly, not through the spring."""
        free_hz, self.resonance_hz, _ = resonances(law.model)
        grid = closed_loop.frequency_grid(law.rate, [free_hz, self.resonance_hz], 160)
        self.frequency = np.union1d(grid, [BACKDRIVE_HZ])
        self.response = response = self.cases.response(self.frequency)
        deflection = response[..., SAMPLED_OUTPUTS.index("deflection")]
        self.to_torque = law.model.alpha * law.model.spring.stiffness
        self.spring_torque = (self.to_torque * deflection)[..., None]
        self.worst_cases = np.array([0, len(cases)]) + min(1, len(cases) - 1)
        self.request_noises = [
            np.tensordot(np.square(counts), np.abs(each.response(self.frequency)[:2]) ** 2, 1)
            for each in (dataclasses.replace(law, couplings=one) for one in mechanisms or [()])
        ]
        self.requests = [
            self.cases.fed_back(
                response[self.worst_cases],
                dataclasses.replace(law, couplings=mechanism).response(self.frequency),
            )
            for mechanism in mechanisms or [()]
        ]

    def performance(self, gains: Gains) -> Performance:
        law = dataclasses.replace(self.law, gains=gains)
        _, on_load, on_setpoint = law.response(self.frequency)
        feedback = on_load / law.model.output_stiffness
        distance = 1 + self.spring_torque * feedback
        command = np.abs(on_setpoint / distance[0])
        tracking = command * np.abs(self.spring_torque[0])
        disturbed = np.abs(self.spring_torque[0] / distance[0])
        bandwidth = _first_drop(self.frequency, tracking)
        noise_power = np.trapezoid(np.abs(feedback / distance[0]) ** 2, self.frequency, axis=0)
        noise = self.torque_count * np.sqrt(noise_power / (6 * law.rate)) / self.full_torque
        requested = [
            np.trapezoid(command**2 * each, self.frequency, axis=0) for each in self.request_noises
        ]
        through_request = np.sqrt(np.max(requested, axis=0) / (6 * law.rate)) / self.full_torque
        nearest = [
            np.abs(distance[self.worst_cases] - on_setpoint * request).min(axis=(0, 1))
            for request in self.requests
        ]

        ticks = min(math.ceil(law.rate * max(8 / self.resonance_hz, 0.5)), MAX_STEP_TICKS)
        loop = close_loop(self.locked, law)
        pulse = loop.pulse_response("setpoint", ["deflection", "output_torque", "command"], ticks)
        deflection, output, commands = np.moveaxis(np.cumsum(pulse[:, 0], axis=-1), 1, 0)
        settled = np.arange(ticks) >= np.minimum(law.rate / bandwidth, ticks - 1)[:, None]
        late = min(round(law.rate * max(2 / self.resonance_hz, 0.5)), ticks - 1)
        in_band = self.frequency[:, None] <= np.maximum(bandwidth, self.frequency[0])
        return Performance(
            bandwidth_hz=bandwidth,
            peak_sensitivity=1 / np.abs(distance).min(axis=(0, 1)),
            controller_sensitivity=1 / np.min(nearest, axis=0),
            overshoot=np.maximum(self.to_torque * deflection.max(axis=-1) - 1, 0),
            output_overshoot=np.maximum(self._peak_output(output, commands) - 1, 0),
            sag=1 - self.to_torque * deflection.min(axis=-1, where=settled, initial=np.inf),
            late_error=np.abs(1 - self.to_torque * deflection[:, late:]).max(axis=-1),
            dip=1 - tracking.min(0, where=self.frequency[:, None] < bandwidth / 1.5, initial=1.0),
            damping_ratio=least_damping(loop)[:, 0],
            backdrive_ratio=1 / np.abs(distance[0, np.searchsorted(self.frequency, BACKDRIVE_HZ)]),
            friction_error=(
                disturbed.max(axis=0) + disturbed[np.searchsorted(self.frequency, SLOW_HZ)]
            )
            * self.friction
            / self.full_torque,
            noise=noise,
            controller_noise=noise + through_request,
            full_bandwidth_amplitude=1 / command.max(0, where=in_band, initial=1.0),
        )

    def _peak_output(self, output: Floats, command: Floats) -> Floats:
        """With a sprung housing the output jumps at each command, so check both sides of it."""
        case = self.locked.cases[0]
        late = round(case.delay * self.law.rate, 9)
        jumps = np.diff(self.feedthrough * command, prepend=0)
        jumps = np.pad(jumps, [(0, 0), (round(late), 0)])[:, : output.shape[-1]]
        is_sampled_before = math.ceil(late) > round(late)
        other_side = output + jumps if is_sampled_before else output - jumps
        return np.asarray(np.maximum(output, other_side).max(axis=-1))


def search_gains(evaluator: GainEvaluator, goals: Goals, stable_on: Sequence[Requirement]) -> Gains:
    """The best gains that are stable on `stable_on`, alone and under each mechanism.

    Where no gains meet every goal, stability and the peak sensitivity come first.
    """
    observer_cost, observer = _search(evaluator, goals, stable_on, with_observer=True)
    integral_cost, integral = _search(evaluator, goals, stable_on, with_observer=False)
    return integral if integral_cost + INTEGRAL_PENALTY < observer_cost else observer


def _search(
    evaluator: GainEvaluator, goals: Goals, stable_on: Sequence[Requirement], *, with_observer: bool
) -> tuple[float, Gains]:
    from scipy.optimize import Bounds, differential_evolution

    space = _SearchSpace(evaluator, with_observer=with_observer)
    stronger = [tuple(map(_stronger, mechanism)) for mechanism in evaluator.mechanisms]

    def instability(points: Floats, couplings: tuple[Coupling, ...]) -> Floats:
        gains, dampings = space.gains(points), []
        for cases, model in stable_on:
            # The derivative term's gain does not follow the spring's slope.
            kd = gains.kd * evaluator.law.model.spring.stiffness / model.spring.stiffness
            there = dataclasses.replace(gains, kd=kd)
            law = dataclasses.replace(evaluator.law, model=model, gains=there, couplings=couplings)
            dampings.append(least_damping(close_loop(cases, law)).min(axis=-1))
        shortfall = -np.min(dampings, axis=0)
        return np.where(shortfall < 0, 0.0, 0.1 + shortfall)

    def cost(points: Floats) -> Floats:
        total = _UNSTABLE_COST * 10 * instability(points, ())
        stable = total == 0
        total[~stable] += _UNSTABLE_COST
        if stable.any():
            kept = points[:, stable]
            unstable = sum(instability(kept, mechanism) for mechanism in stronger)
            shortfall = _shortfall(evaluator.performance(space.gains(kept)), goals)
            total[stable] = np.minimum(shortfall + 100 * unstable, _UNSTABLE_COST)
        return total

    found = differential_evolution(
        cost,  # type: ignore[arg-type]  # the stubs lack the vectorized form
        Bounds(*np.transpose(space.bounds)),
        strategy="randtobest1bin",
        popsize=9,
        recombination=0.9,
        mutation=(0.5, 0.9),
        maxiter=120,
        tol=0,
        atol=0.004,
        seed=0,
        polish=False,
        vectorized=True,
        updating="deferred",
    )
    return float(found.fun), space.gains(found.x[:, None])


def _shortfall(found: Performance, goals: Goals) -> Floats:
    """Lower is better. The weights are so large that more bandwidth never offsets a missed goal."""

    def excess(value: Floats, goal: float) -> Floats:
        return np.log(np.maximum(value / (GOAL_MARGIN * goal), 1))

    if goals.bandwidth_hz is None:
        saturation = np.log(np.maximum(goals.amplitude / found.full_bandwidth_amplitude, 1))
        aim = saturation - np.log(found.bandwidth_hz)
    else:
        miss = np.abs(np.log(found.bandwidth_hz / goals.bandwidth_hz))
        aim = 2 * miss + 10 * np.maximum(miss - 0.02, 0) + 0.05 * np.log(found.noise)
    overshoot = np.maximum(found.overshoot, found.output_overshoot)
    return np.asarray(
        aim
        + 60 * excess(found.peak_sensitivity, goals.peak_sensitivity)
        + 5 * excess(found.controller_sensitivity, goals.controller_sensitivity)
        + 30 * np.log1p(np.maximum(overshoot - GOAL_MARGIN * goals.overshoot, 0))
        + 10 * np.maximum(found.sag - 0.1, 0)
        + 30 * np.maximum(found.late_error - 0.005, 0)
        + 10 * np.maximum(found.dip - 0.15, 0)
        + 8 * np.maximum(goals.damping_ratio - found.damping_ratio, 0)
        # Feedforward alone gives a wide linear bandwidth, which friction then takes away.
        + FRICTION_WEIGHT * np.log1p(found.friction_error / goals.amplitude)
        + 6 * excess(found.noise, goals.noise)
        + 6 * excess(found.controller_noise, goals.controller_noise)
        + 3 * excess(found.backdrive_ratio, goals.backdrive_ratio)
        # Of equally fast loops, take the one that rejects friction better and overshoots less.
        + 0.06 * np.log(np.maximum(found.backdrive_ratio, goals.backdrive_ratio / 3))
        + 0.4 * overshoot
    )


class _SearchSpace:
    """Coordinates for the gains, scaled by the resonance and the delay to suit any actuator.

    A loop gets the observer or the integral. Both together integrate twice while friction holds
    the motor, and then the torque has a limit cycle around its set-point.
    """

    def __init__(self, evaluator: GainEvaluator, *, with_observer: bool) -> None:
        rate = evaluator.law.rate
        resonance = math.tau * evaluator.resonance_hz
        fastest = 1 / (evaluator.cases.cases[0].delay + 1 / rate)
        reach = max(fastest / resonance, 1.0)
        ranges = [
            (0.003, 2 * reach**2),
            (0.003 / resonance, 2 * reach / resonance),
            (min(resonance, fastest) / 300, fastest / 2),
            (min(resonance / 2, rate / 2), math.pi * rate),
        ]
        self.with_observer = with_observer
        self.bounds = [(math.log(low), math.log(high)) for low, high in ranges]
        self.bounds += [(0, 1)] if with_observer else [(0, 1), (0, 1)]

    def gains(self, points: Floats) -> Gains:
        kp, kd, slow_corner, derivative_corner = np.exp(points[:4])
        zero, one = np.zeros_like(kp), np.ones_like(kp)
        # Only an integral removes the static error of a set-point weight below 1.
        direct = (one if self.with_observer else points[5]) * (1 + kp)
        return Gains(
            feedforward=np.minimum(direct, 1),
            kp=kp,
            ki=zero if self.with_observer else (1 + kp) * slow_corner,
            kd=kd,
            leak=LEAK * one,
            derivative_hz=derivative_corner / math.tau,
            proportional_weight=np.clip((direct - 1) / kp, 0, 1),
            derivative_weight=points[4],
            observer_hz=slow_corner
            / math.tau
            * (self.with_observer & (slow_corner > SLOWEST_OBSERVER)),
        )


def _stronger(coupling: Coupling) -> Coupling:
    return dataclasses.replace(
        coupling,
        stiffness=ELEMENT_MARGIN * coupling.stiffness,
        damping=ELEMENT_MARGIN * coupling.damping,
    )


def _first_drop(frequency: Floats, gain: Floats) -> Floats:
    """Where each column of `gain` first falls through −3 dB."""
    below = gain < _HALF_POWER
    after = np.where(below.any(axis=0), np.maximum(below.argmax(axis=0), 1), len(frequency) - 1)
    columns = np.arange(gain.shape[1])
    high, low = gain[after - 1, columns], gain[after, columns]
    share = np.clip((high - _HALF_POWER) / np.maximum(high - low, 1e-12), 0, 1)
    return np.asarray(frequency[after - 1] + share * (frequency[after] - frequency[after - 1]))
