"""A column's unit is read from its name, and an unknown one is never taken for SI."""

import math
import re

import pytest

from seadaq.bench.signals import SIGNALS
from seadaq.errors import InputError

DEGREE = math.pi / 180
OUNCE_INCH = 0.028349523125 * 9.80665 * 0.0254
ANGLE, TORQUE = ("angle", "length"), ("torque", "force")


@pytest.fixture
def headed(table_of):
    return lambda name: table_of(f"n;{name}\n0;1\n1;2\n")


@pytest.mark.parametrize(
    ("name", "short", "quantity", "factor"),
    [
        ("twist_deg", "twist", "angle", DEGREE),
        ("angleDeg", "angle", "angle", DEGREE),
        ("angle (degs)", "angle", "angle", DEGREE),
        ("angle [arcmin]", "angle", "angle", DEGREE / 60),
        ("angle_arcsec", "angle", "angle", DEGREE / 3600),
        ("angle (µrad)", "angle", "angle", 1e-6),
        ("angle (motor, deg)", "angle", "angle", DEGREE),
        ("angle (deg) (motor)", "angle", "angle", DEGREE),
        ("angle_deg_min", "angle_min", "angle", DEGREE),
        ("q_deg[0]", "q", "angle", DEGREE),
        ("pos_rev", "pos", "angle", 2 * math.pi),
        ("travel_in", "travel", "length", 0.0254),
        ("load_mNm", "load", "torque", 1e-3),
        ("torquemNm", "torque", "torque", 1e-3),
        ("torque/Nm", "torque", "torque", 1),
        ("torque (N·mm)", "torque", "torque", 1e-3),
        ("torque (in-oz)", "torque", "torque", OUNCE_INCH),
        ("torque [oz·in]", "torque", "torque", OUNCE_INCH),
        ("torque_in_oz", "torque", "torque", OUNCE_INCH),
        ("torque_Nm_m", "torque_m", "torque", 1),
        ("force (kg)", "force", "force", 9.80665),
        ("mass (g)", "mass", "mass", 1e-3),
        ("AccX (g)", "accx", "acceleration", 9.80665),
        ("time_ms", "time", "time", 1e-3),
        ("time in min", "time in", "time", 60),
        ("speed_rad_s", "speed", "angular speed", 1),
        ("speed_deg_per_s", "speed", "angular speed", DEGREE),
        ("w (rev·min⁻¹)", "w", "angular speed", math.pi / 30),
        ("vel_m_s", "vel", "speed", 1),
        ("a (mm/s²)", "a", "acceleration", 1e-3),
        ("drive (Volt)", "drive", "voltage", 1),
    ],
)
def test_a_known_unit_is_converted(headed, name, short, quantity, factor):
    table = headed(name)
    for spec in (name, short):
        assert table.column(spec, needs=[quantity]) == pytest.approx([factor, 2 * factor])
    assert len(table.warnings) == (factor != 1)


@pytest.mark.parametrize(
    "name",
    [
        *("tau_m", "torque_min", "pos_a", "angle_A", "pos_m", "pos_in", "torque_ma", "speed_rev"),
        *(
            "Channel A",
            "angle (motor)",
            "q[0]",
            "gain [-]",
            "torque (left filtered)",
            "/arm/a/effort",
        ),
    ],
)
def test_a_word_that_is_no_unit_leaves_the_values_in_si(headed, name):
    table = headed(name)
    assert list(table.column(name, needs=ANGLE + TORQUE)) == [1, 2]
    assert (table.unit(name), table.warnings) == ("", [])


def test_the_names_of_a_recording_state_no_units(table_of):
    names = [signal.name for signal in SIGNALS]
    table = table_of(",".join(names) + "\n" + ",".join("3" * len(names)))
    assert (table.columns(names, needs=ANGLE) == 3).all()
    assert table.warnings == []


@pytest.mark.parametrize(
    "name", ["angle (ticks)", "angle_counts", "angle [%]", "angle (0.1 deg)", "angle_deg_x100"]
)
def test_an_unknown_unit_is_never_taken_for_si(headed, name):
    table = headed(name)
    for spec in ("angle", "angle:-1"):
        with pytest.raises(InputError, match=r"not a known unit.*'angle:0\.001'"):
            table.column(spec, needs=ANGLE)
    assert list(table.column("angle:0.5", needs=ANGLE)) == [0.5, 1]
    assert table.warnings == []
    assert list(table.column("angle")) == [1, 2]
    assert "used as written" in table.warnings[0]


@pytest.mark.parametrize(
    ("name", "message"),
    [("load_V", "is voltage in V, and angle or length is needed"), ("motor_rev", "may be in rev")],
)
def test_another_quantity_or_a_doubtful_suffix_needs_a_scale(headed, name, message):
    with pytest.raises(InputError, match=re.escape(message)):
        headed(name).columns([name], needs=ANGLE)
    assert list(headed(name).column(f"{name}:2", needs=ANGLE)) == [2, 4]


def test_a_time_must_be_in_a_unit_of_time(headed):
    assert list(headed("since_start_min").times("2", None)) == [60, 120]
    with pytest.raises(InputError, match="time is needed"):
        headed("clock (ticks)").times("clock", None)


def test_a_g_that_may_be_a_mass_or_an_acceleration_is_converted_only_for_a_known_use(headed):
    assert headed("load (g)").column("load")[0] == 1
    assert headed("load (g)").column("load", needs=["mass"])[0] == 1e-3


def test_a_suffix_that_contradicts_the_row_of_units_is_refused(table_of):
    with pytest.raises(InputError, match="by the row of units"):
        table_of("t,torque_mNm\ns,Nm\n0,1\n1,2\n").column("torque")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_small_file_keeps_the_signs_in_its_units(table_of, encoding):
    table = table_of("angle (°),torque (N⋅m)\n0.00,0.0\n1.25,0.1\n", encoding)
    assert table.column("angle", needs=ANGLE)[1] == pytest.approx(1.25 * DEGREE)
    assert table.column("torque", needs=TORQUE)[1] == 0.1


@pytest.mark.parametrize("header", ["% gait cycle,knee", "% gait cycle,knee\n%,rad"])
def test_a_percent_sign_at_the_start_of_a_header_is_kept(table_of, header):
    table = table_of(f"{header}\n0,1\n50,2\n")
    assert (table.names[0], table.unit("1")) == ("% gait cycle", "%")


def test_a_name_that_was_typed_under_an_ascii_locale_is_found(headed):
    typed = "angle (°)".encode().decode("ascii", "surrogateescape")
    assert headed("angle (°)").column(typed)[0] == pytest.approx(DEGREE)


def test_a_binary_file_is_refused(table_of):
    with pytest.raises(InputError, match="not a text file"):
        table_of("\x7fELF\2\1\1" + "\0\0\1\x09" * 50)
