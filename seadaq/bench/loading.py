"""Loading a bench file together with its calibration."""

import os
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from seadaq.bench.calibration import apply_calibration, load_calibration, refuse_unsuitable
from seadaq.bench.schema import BENCH_FORMAT, Bench
from seadaq.bench.toml import read_toml
from seadaq.bench.validation import validate_bench
from seadaq.errors import InputError

BUILT_IN_BENCH = Path(__file__).with_name("built_in.toml")
DEMO_KNEE = Path(__file__).with_name("knee.toml")


@dataclass(frozen=True)
class BenchFile:
    """A bench and the texts that it came from, which recordings keep."""

    bench: Bench
    path: Path
    text: str
    calibration_text: str | None = None
    calibration_is_simulated: bool = False

    def locate(self, file: str) -> Path:
        """The path of a file that the bench file names, relative to its own folder."""
        return self.path.parent / Path(file).expanduser()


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
    return BenchFile(validate_bench(table, str(path)), path, text)


def with_overrides(
    file: BenchFile, name: str | None, port: str | None, stream: str | None, control: str | None
) -> BenchFile:
    """With those values of the command line that are given."""
    table = file.bench.model_dump()
    table["name"] = name or table["name"]
    table["device"]["port"] = port or table["device"]["port"]
    table["endpoints"] |= {"stream": stream, "replay": None} if stream else {}
    table["endpoints"] |= {"control": control} if control else {}
    return replace(file, bench=validate_bench(table, "the command line"))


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


def uncalibrated_bench(text: str | None, otherwise: Bench) -> Bench:
    """The bench in a recording's copy of its file, or `otherwise` if that is not a whole bench."""
    try:
        return validate_bench(tomllib.loads(text or ""), "")
    except (InputError, tomllib.TOMLDecodeError):
        return otherwise
