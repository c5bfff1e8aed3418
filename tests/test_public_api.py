"""What programs rely on. Names may be added here, and none may go."""

import inspect
import subprocess
import sys

import pytest

import seadaq

# The arguments that can be given by position, and then those that need their keyword.
ARGUMENTS = {
    "Client": ("name", "control"),
    "Simulator": ("bench", "lockstep keep_truth"),
    "check": ("bench", ""),
    "compare": ("paths", ""),
    "compare_designs": ("bench", "type gear_ratio locked all_types sweep_ratio"),
    "estimate_frf": ("data", "input output rate time reference period band method static_gain"),
    "export_mjcf": ("bench to", "actuator_only rigid"),
    "export_recording": ("path to", "calibration"),
    "fit_efficiency": ("data", "command measured time degree min_hold weights"),
    "fit_spring": ("data", "deflection torque time mass lever"),
    "identify": ("data", "command motor load rate time type gear_ratio"),
    "live_samples": ("stream", "timeout"),
    "load_bench": ("path", ""),
    "load_recording": ("path", "one_part"),
    "measure_cycles": ("recording", "period"),
    "measure_step": ("data", "input output rate time"),
    "recover_recording": ("path to", ""),
    "report": ("paths", ""),
    "start_daemon": ("bench", "sim lockstep out reset port stream"),
    "tune": ("bench", "bandwidth peak_sensitivity overshoot amplitudes write"),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_functions_and_classes_keep_their_arguments(name):
    positional, keywords = map(str.split, ARGUMENTS[name])
    taken = list(inspect.signature(getattr(seadaq, name)).parameters)
    assert taken[: len(positional)] == positional
    assert set(keywords) <= set(taken)


def test_everything_exported_exists_and_nothing_else_is_offered():
    errors = [name for name in seadaq.__all__ if name.endswith("Error")]
    assert all(issubclass(getattr(seadaq, name), seadaq.SeadaqError) for name in errors)
    assert sorted([*errors, *ARGUMENTS, seadaq.model.__name__.split(".")[1]]) == dir(seadaq)
    assert not hasattr(seadaq, "load_recordings")


def test_importing_the_package_loads_no_dependency():
    script = "import sys, seadaq; print(*{'numpy', 'scipy', 'zmq', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_nothing_imports_the_optional_packages_until_they_are_needed():
    script = (
        "import sys; sys.modules.update(control=None, mujoco=None); import seadaq\n"
        "[getattr(seadaq, name) for name in seadaq.__all__]\n"
        "try: seadaq.model.paper_plant().to_control()\n"
        "except seadaq.InputError as error: print(error)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "pip install control" in printed
