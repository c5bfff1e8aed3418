"""A bench together with the file that it came from."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from seadaq.bench.schema import Bench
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


def uncalibrated_bench(text: str | None, otherwise: Bench) -> Bench:
    """The bench in a recording's copy of its file, or `otherwise` if that is not a whole bench."""
    try:
        return validate_bench(tomllib.loads(text or ""), "")
    except (InputError, tomllib.TOMLDecodeError):
        return otherwise
