import copy
import math
import tomllib
from pathlib import Path

import pytest

from seadaq.bench.validation import validate_bench
from seadaq.errors import InputError
from tests.support.benches import make_bench

EVERY_TABLE = tomllib.loads(Path(__file__).with_name("every_table.toml").read_text())


def problems(**changes):
    with pytest.raises(InputError) as error:
        make_bench(**changes)
    return dict(line.strip().split(": ", 1) for line in str(error.value).splitlines()[1:])


def nested(key, value):
    for step in reversed(key.split(".")):
        value = {step: value}
    return value


def paths(table):
    for key, value in table.items():
        yield (key,), value
        if isinstance(value, dict):
            yield from (((key, *path), inner) for path, inner in paths(value))


def replaced(path, value):
    table = inner = copy.deepcopy(EVERY_TABLE)
    for step in path[:-1]:
        inner = inner[step]
    inner[path[-1]] = value
    return table


def test_every_error_comes_at_once_by_key():
    found = problems(
        device={"watchdog": 0.001},
        actuator={"stiffness": -4.8, "motor_inertai": 1e-6},
        encoders={"load": {"sign": 2}},
        limits={"deflection": None, "motor_torque": math.inf, "rate": 5},
        controllers={"soft": {"elements": {"pull": {"stiffness": "1.0"}}}},
        experiments={"sweep": {"band": [1, 600]}, "press": {"kind": "jump"}},
        plots={"on": True},
    )
    expected = {
        "device.watchdog": "at least 0.003 s",
        "actuator.stiffness": "greater than 0 (it is -4.8)",
        "actuator.motor_inertai": "did you mean motor_inertia?",
        "encoders.load.sign": "1 or -1",
        "limits.deflection": "is required",
        "limits.motor_torque": "finite",
        "limits.rate": "does not belong in this table",
        "controllers.soft.elements.pull.stiffness": "number",
        "experiments.sweep.band": "600 Hz is not below half of device.rate, 500 Hz",
        "experiments.press": "one of: chirp",
        "plots": "is not a known key",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[key] for key, words in expected.items()), found


def test_a_missing_gear_ratio_is_reported_beside_another_error():
    found = problems(actuator={"gear_ratio": None, "stiffness": 0})
    assert {"actuator.stiffness", "actuator.gear_ratio"} == found.keys()


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, True], ids=str)
def test_no_number_anywhere_may_be_other_than_a_finite_number(bad):
    for path, value in paths(EVERY_TABLE):
        if isinstance(value, int | float | list):
            wrong = [*value[:-1], bad] if isinstance(value, list) else bad
            with pytest.raises(InputError, match=rf"(?m)^  {'.'.join(path)}: "):
                validate_bench(replaced(path, wrong), "it")


@pytest.mark.parametrize(
    "odd", ["word", "", -1, 0, 1e308, 10**400, [], [[1]], {"a": 1}], ids=lambda odd: f"{odd!s:.8}"
)
def test_any_value_in_any_place_gives_a_bench_or_a_message(odd):
    refused = 0
    for path, _ in paths(EVERY_TABLE):
        try:
            validate_bench(replaced(path, odd), "it")
        except InputError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    ("key", "value", "blamed", "words"),
    [
        ("name", "../up", "name", "plain name"),
        ("device.rate", 20_001, "device.rate", "20000"),
        ("device.delay_ticks", 32, "device.delay_ticks", "31"),
        ("device.watchdog", 2.5, "device.watchdog", "2"),
        ("device.driver", "vesc", "device.driver", "moteus"),
        ("endpoints.control", "tcp://127.0.0.1:5872", "endpoints.control", "use ssh"),
        ("endpoints.control", "ipc://@bench", "endpoints.control", "owner and group"),
        ("endpoints.stream", "5870", "endpoints.stream", "tcp://HOST:PORT"),
        ("actuator.type", "general", "actuator", "needs alpha and beta"),
        ("actuator.alpha", 1.0, "actuator", 'belong to type "general"'),
        ("actuator", {"type": "tfsea", "gear_ratio": 1}, "actuator", "above 1"),
        ("actuator", {"type": "general", "alpha": 1, "beta": 0.2}, "actuator", "alpha / beta is 5"),
        ("actuator.output", "linear", "encoders.load", "counts_per_metre"),
        ("encoders.load", None, "encoders", "two of motor, load and spring, not 1"),
        ("encoders.spring.counts_per_turn", 4096, "encoders", "not 3"),
        ("encoders.load.counts_per_metre", 1e6, "encoders.load", "either"),
        ("load_cell.scale", 0, "load_cell.scale", "not be 0"),
        ("filters.velocity_hz", 501, "filters.velocity_hz", "500 Hz"),
        ("limits.travel", [1, 2], "limits.travel", "from the zero"),
        ("limits.travel", 3, "limits.travel", '"unlimited"'),
        ("limits.motor_speed", 3200, "limits.motor_speed", "below 3142 rad/s"),  # π a tick
        ("efficiency.coefficients", [0.85, 0, -8], "efficiency", "range is required"),
        ("efficiency.coefficients", -0.8, "efficiency", "above 0"),
        # 0.85 - 24 u² is zero at 0.1882
        ("efficiency", {"coefficients": [0.85, 0, -8], "range": 0.2}, "efficiency", "0.1882 Nm"),
        ("experiments.sweep.band", [50, 5], "experiments.sweep.band", "[lowest, highest]"),
        ("experiments.sweep.band", [0, 5], "experiments.sweep", "cannot start at 0 Hz"),
        ("experiments.plateaus.ramp", 0.1, "experiments.plateaus.ramp", "0.25"),
        ("experiments.press.controller", "hard", "experiments.press.controller", "known: soft"),
        ("experiments.press.controller", None, "experiments.press.controller", "rest_angle"),
        ("experiments.all", {"kind": "observe", "duration": 1}, "experiments.all", "another name"),
        ("experiments.chirp", {"kind": "chirp"}, "experiments.chirp.band", "is required"),
        ("limits.Deflection", 0.1, "limits", "twice"),
    ],
    ids=str,
)
def test_a_problem_names_its_key_and_its_remedy(key, value, blamed, words):
    assert words in problems(**nested(key, value))[blamed]


def test_commanded_values_are_converted_to_delivered_ones_exactly_once():
    commanded = {"torque_reference": "commanded", "stiffness_source": "identified"}
    bench = make_bench(actuator=commanded, efficiency={"coefficients": 0.5})
    physical = bench.physical_actuator
    assert (physical.stiffness, physical.motor_inertia) == (2.4, 2e-6)
    assert bench.model_copy(update={"actuator": physical}).physical_actuator == physical
