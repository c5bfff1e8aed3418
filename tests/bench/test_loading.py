import re
import tomllib
from pathlib import Path

import pytest

from seadaq.bench.validation import validate_bench
from seadaq.errors import InputError
from seadaq.files.bench import load_bench, read_bench_file
from tests.support.benches import make_bench, write_bench

EVERY_TABLE = Path(__file__).with_name("every_table.toml")
TEXT = EVERY_TABLE.read_text()


def assert_contains(loaded, config):
    for key, value in config.items():
        if isinstance(value, dict):
            assert_contains(loaded[key], value)
        else:
            assert loaded[key] == value, key


def load_text(folder, text, encoding="utf-8"):
    (folder / "bench.toml").write_bytes(text.encode(encoding))
    return load_bench(folder / "bench.toml")


def test_every_published_name_keeps_its_value():
    assert_contains(load_bench(EVERY_TABLE).model_dump(mode="json"), tomllib.loads(TEXT))


def test_the_required_keys_are_enough_and_the_rest_have_their_defaults(tmp_path):
    bench = load_text(
        tmp_path,
        """
        [device]
        [actuator]
        type = "fsea"
        gear_ratio = 10
        stiffness = 4.8
        [encoders]
        motor.counts_per_turn = 4096
        spring.counts_per_turn = 4096
        [limits]
        motor_torque = 0.1
        deflection = 0.4
        travel = "unlimited"
        """,
    )
    defaults = {
        "name": "bench",
        "device": {"driver": "seadaq", "rate": 1000, "delay_ticks": 1, "watchdog": 0.05},
        "endpoints": {"stream": "tcp://127.0.0.1:5870"},
        "actuator": {"stiffness_source": "nominal", "torque_reference": "delivered"},
        "limits": {"travel": None, "stop_time": 0.3},
        "efficiency": None,
    }
    assert_contains(bench.model_dump(), defaults)


def test_the_built_in_bench_is_20_percent_off_the_simulator_and_has_no_efficiency():
    bench = load_bench(None)
    assert bench.efficiency is None
    for key in ("stiffness", "motor_inertia", "load_inertia", "motor_damping", "load_damping"):
        error = getattr(bench.actuator, key) / getattr(bench.sim, key) - 1
        assert abs(error) == pytest.approx(0.2)


def test_experiments_keep_the_order_of_the_file():
    assert list(load_bench(EVERY_TABLE).experiments) == ["plateaus", "sweep", "press"]


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8", "\r")],
)
def test_a_file_saved_by_another_editor_is_the_same_bench(tmp_path, encoding, newline):
    text = ("# Prüfstand für das Knie, bis 80 °C\n" + TEXT).replace("\n", newline)
    assert load_text(tmp_path, text, encoding) == load_bench(EVERY_TABLE)


def test_letter_case_matters_only_in_names_and_paths(tmp_path):
    text = re.sub(r"(?m)^\w+ =|^\[\w+", lambda key: key[0].upper(), TEXT)
    for word in ("rfsea", "chirp", "locked", "spring", "seadaq", "estimate"):
        text = text.replace(f'"{word}"', f'"{word.title()}"')
    assert load_text(tmp_path, text) == load_bench(EVERY_TABLE)


@pytest.mark.parametrize("typed", ["4,8", "4.8 Nm/rad", "“4.8”"])
def test_a_number_typed_another_way_is_refused_with_its_line(tmp_path, typed):
    line = TEXT.splitlines().index("stiffness = 4.8") + 1
    with pytest.raises(InputError, match=rf"line {line}.*decimal point and no unit"):
        load_text(tmp_path, TEXT.replace("stiffness = 4.8", f"stiffness = {typed}"))


def test_a_newer_format_is_refused_before_its_keys_are_validated(tmp_path):
    with pytest.raises(InputError, match=r"has format 2.*up to 1: upgrade seadaq$"):
        load_text(tmp_path, "format = 2\n[future]\nkey = 1")


@pytest.mark.parametrize("config", ["2.0", '"2"'])
def test_a_newer_format_is_refused_however_it_is_typed(tmp_path, config):
    with pytest.raises(InputError, match="format"):
        load_text(tmp_path, TEXT.replace("format = 1", f"format = {config}"))


def test_the_error_names_a_path_that_is_not_a_text_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.toml: No such file"):
        load_bench(tmp_path / "absent.toml")
    with pytest.raises(InputError, match="Is a directory"):
        load_bench(tmp_path)
    (tmp_path / "run.mcap").write_bytes(b"\x89MCAP0\r\n" + bytes(range(256)) * 8)
    with pytest.raises(InputError, match=r"run\.mcap is not (a text file|valid TOML)"):
        load_bench(tmp_path / "run.mcap")


def test_the_error_for_an_empty_file_lists_the_four_required_tables(tmp_path):
    with pytest.raises(InputError) as error:
        load_text(tmp_path, "")
    tables = ["device", "encoders", "actuator", "limits"]
    assert re.findall(r"(\w+): is required", str(error.value)) == tables


def test_a_mebibyte_is_the_limit(tmp_path):
    full = TEXT + "#" * (2**20 - len(TEXT))
    assert load_text(tmp_path, full).name == "knee"
    with pytest.raises(InputError, match="limit of 1,048,576 bytes"):
        load_text(tmp_path, full + "#")


@pytest.mark.parametrize(
    "line",
    ["a = " + "[" * 5000 + "]" * 5000, "a = " + "9" * 5000, "a" + ".a" * 50_000 + " = 1"],
    ids=["nested lists", "long number", "nested keys"],
)
@pytest.mark.timeout(20)
def test_what_is_too_deep_or_too_long_is_refused(tmp_path, line):
    with pytest.raises(InputError, match="nested too deeply or too long"):
        load_text(tmp_path, line)


@pytest.mark.timeout(20)
def test_all_problems_are_counted_and_fifty_are_listed(tmp_path):
    with pytest.raises(InputError, match="has 30000 problems") as error:
        load_text(tmp_path, "".join(f"key{index} = 1\n" for index in range(30_000)) + TEXT)
    assert len(str(error.value).splitlines()) == 51


@pytest.mark.parametrize(
    ("table", "limit", "of"),
    [
        (
            "experiments",
            256,
            lambda names: {key: {"kind": "observe", "duration": 1} for key in names},
        ),
        ("controllers", 256, lambda names: {name: {} for name in names}),
        (
            "controllers",
            32,
            lambda names: {
                "many": {"elements": {key: {"kind": "damper", "damping": 0.001} for key in names}}
            },
        ),
    ],
    ids=["experiments", "controllers", "elements"],
)
def test_named_tables_have_a_limit(table, limit, of):
    def bench_with(count):
        tables = {"experiments": None, "controllers": None}
        bare = make_bench(**tables).model_dump()
        return validate_bench(bare | {table: of([f"n{index}" for index in range(count)])}, "it")

    assert getattr(bench_with(limit), table)
    with pytest.raises(InputError, match=f"at most {limit} "):
        bench_with(limit + 1)


def test_paths_are_relative_to_the_bench_files_folder(tmp_path):
    file = read_bench_file(write_bench(tmp_path / "bench.toml"))
    assert file.locate("waves/a.csv") == tmp_path / "waves/a.csv"
    assert file.locate("/data/a.csv") == Path("/data/a.csv")
    assert file.text == (tmp_path / "bench.toml").read_text()
