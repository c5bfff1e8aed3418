"""Installs outside the checkout. `make package-test` runs these; the default run does not."""

import json
import os
import subprocess
import sys
import venv

import pytest

from tests.support.pages import PAGES, ROOT, examples_of

pytestmark = pytest.mark.timeout(1200)


def user_environment():
    """Without our path. Python compiles the few modules that it imports, so pip need not."""
    kept = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return kept | {"PIP_COMPILE": "0"}


def from_wheel(folder):
    """`build` makes the wheel from the sdist."""
    command = [sys.executable, "-m", "build", "--outdir", folder, ROOT]
    subprocess.run(command, env=user_environment(), check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def from_git(_):
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def user_venv(tmp_path_factory):
    """Shared, so that the dependencies are installed once."""
    venv.create(folder := tmp_path_factory.mktemp("env"))
    return folder


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_core_install_characterises_the_simulator(source, user_venv, tmp_path, sockets):
    environment = user_environment()

    def run(program, *arguments, cwd=tmp_path):
        command = [user_venv / "bin" / program, *arguments]
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)

    pip = [sys.executable, "-m", "pip", "--python", user_venv / "bin/python"]
    subprocess.run([*pip, "uninstall", "--yes", "seadaq"], env=environment, check=True)
    subprocess.run([*pip, "install", source(tmp_path / "dist")], env=environment, check=True)
    stream = f"--stream=ipc://{sockets}/stream"
    # The fresh clone below runs the whole demo, also on the core install.
    experiments = ["plateaus", "sweep", "press"]
    options = ["--out=out", "--json", stream, *(f"--do={name}" for name in experiments)]
    demo = run("seadaq", "run", "--sim", "--lockstep", *options)
    assert demo.returncode == 0, demo.stderr
    assert list(json.loads(demo.stdout)["recordings"]) == experiments
    assert {"calibration.toml", "report.html"} <= {path.name for path in tmp_path.glob("out/*")}

    plot = run("seadaq", "plot", stream)
    assert plot.returncode != 0
    assert "[plot]" in plot.stderr
    assert "Traceback" not in plot.stderr

    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    shadowed = run("python", "-c", "from seadaq import Simulator, _cext", cwd=tmp_path / "clone")
    assert "pip install -e ." in shadowed.stderr


def test_the_readme_works_in_a_fresh_clone(tmp_path, sockets):
    subprocess.run(["git", "clone", "--quiet", ROOT, clone := tmp_path / "clone"], check=True)
    [example] = [each for page in PAGES for each in examples_of(page) if each.needs == "clone"]
    env = user_environment() | {"DEMO_OPTIONS": f"--stream=ipc://{sockets}/stream"}
    script = f"{example.code}seadaq plot runs/*/sweep.mcap --screenshot sweep.png"
    printed = subprocess.check_output(["bash", "-ec", script], cwd=clone, env=env, text=True)
    assert "resonance" in printed
    assert "efficiency" in printed
    assert list(clone.glob("runs/*/report.html"))
    assert (clone / "sweep.png").exists()
