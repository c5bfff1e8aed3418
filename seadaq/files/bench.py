"""Reading a bench file together with its calibration, and the files of its `table` elements."""

import os
from dataclasses import replace
from pathlib import Path

from seadaq.bench.calibration import apply_calibration, load_calibration, refuse_unsuitable
from seadaq.bench.loading import BUILT_IN_BENCH, BenchFile
from seadaq.bench.schema import BENCH_FORMAT, Bench
from seadaq.bench.toml import read_toml
from seadaq.bench.validation import validate_bench
from seadaq.errors import InputError


def load_bench(path: str | os.PathLike[str] | None) -> Bench:
    """Load and validate a bench file, and apply the calibration that it names.

    Parameters
    ----------
    path : str, path-like or None
        A TOML file, or None for the built-in bench of the simulator.

    Returns
    -------
    Bench
        Immutable, with an attribute per table and key, in SI units: `bench.actuator.stiffness`.

    Raises
    ------
    InputError
        If the file or its calibration is unreadable or invalid. It lists the problems by key.
    """
    return read_bench_file(path).bench


def read_bench_file(path: str | os.PathLike[str] | None) -> BenchFile:
    """Read a bench file, or the built-in one for None."""
    config = read_without_calibration(BUILT_IN_BENCH if path is None else Path(path))
    if config.bench.calibration is None:
        return config
    calibration_path = config.locate(config.bench.calibration)
    calibration, calibration_text = load_calibration(calibration_path)
    calibrated = apply_calibration(config.bench, calibration, str(calibration_path))
    refuse_unsuitable(config.bench, calibration, str(calibration_path))
    is_simulated = bool(calibration.simulated)
    return BenchFile(calibrated, config.path, config.text, calibration_text, is_simulated)


def read_without_calibration(path: Path) -> BenchFile:
    table, text = read_toml(path, newest_format=BENCH_FORMAT)
    if "recordings" in table and "limits" not in table:
        raise InputError(f"{path} is a calibration", "give the bench file that names it")
    file = BenchFile(validate_bench(table, str(path)), path, text)
    return replace(file, bench=with_tables_read(file.bench, file))


def with_tables_read(bench: Bench, file: BenchFile) -> Bench:
    """Each `table` element gets its file's points, so that a recording holds them."""
    if not (unread := table_files(bench)):
        return bench
    from seadaq.files.curve import read_curve  # slow to import

    keys = bench.model_dump()
    for (controller, name), path in unread.items():
        element = bench.controllers[controller].elements[name]
        assert element.kind == "table"
        points = read_curve(file.locate(path), element, bench.units())
        keys["controllers"][controller]["elements"][name] |= points | {"file": None}
    return validate_bench(keys, f"{file.path} with {', '.join(unread.values())}")


def table_files(bench: Bench) -> dict[tuple[str, str], str]:
    """The files that are not read yet, by the names of the controller and the element."""
    return {
        (controller, name): element.file
        for controller, config in bench.controllers.items()
        for name, element in config.elements.items()
        if element.kind == "table" and element.file is not None
    }
