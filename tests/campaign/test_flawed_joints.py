"""The acceptance test on full-size joints, whose friction and backlash blur the evidence."""

import functools
import json

import pytest
import tomlkit

from seadaq.bench.loading import read_bench_file
from seadaq.bench.validation import validate_bench
from seadaq.campaign.results import analyse_recordings
from seadaq.views import datasheet
from tests.support.benches import bench_table
from tests.support.recordings import write_with
from tests.support.simulated_runs import play


@functools.cache
def played(table, name):
    return play(validate_bench(json.loads(table), "the joint"), name)


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(datasheet, "render_datasheet", lambda *_: "")


@pytest.fixture
def run(tmp_path):
    """Records a joint, each time a day later, perhaps `under` the calibration of a folder."""
    days = iter(range(100))

    def record(joint, *names, folder="run", under=None, cell=1, **changes):
        table, paths = bench_table(joint, **changes), []
        named = {"calibration": f"{under}/calibration.toml"} if under else {}
        (tmp_path / "bench.toml").write_text(tomlkit.dumps(named | table))
        file = read_bench_file(tmp_path / "bench.toml")
        for name in names:
            rows, day = played(json.dumps(table), name).copy(), next(days)
            rows["load_cell"] *= cell
            setup = {"table": table, "day": day, "calibration_text": file.calibration_text}
            path = tmp_path / folder / f"{name}-{day}.mcap"
            paths.append(write_with(path, rows, file.bench, name, **setup))
        return paths

    return record


def staircase(amplitude):
    return {"plateaus": {"amplitude": amplitude, "levels": 4}}


@pytest.mark.parametrize(
    ("joint", "changes"),
    [
        ("knee", {"experiments": staircase(0.05)}),
        ("knee", {"experiments": staircase(0.07)}),
        ("ankle", {"experiments": staircase(0.03)}),
        ("tendon", {"encoders": {"motor": {"counts_per_turn": 900, "wraps_at": 900}}}),
    ],
)
def test_a_deflection_of_play_or_a_few_counts_gives_no_stiffness(run, joint, changes):
    results = analyse_recordings(run(joint, "plateaus", **changes))
    assert "stiffness" not in results.calibration.actuator
    assert "deflection is too small" in results.findings.left_out["spring"]
