"""Builds the C programs in benchmarks/native into build/benchmarks."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NATIVE, PROTOCOL = ROOT / "benchmarks/native", ROOT / "firmware_protocol"
BUILT = ROOT / "build/benchmarks"


@functools.cache
def program(name: str, *, shared: bool = False) -> Path:
    BUILT.mkdir(parents=True, exist_ok=True)
    flags = ["-std=gnu2x", "-O2", "-Wall", "-Wextra", "-Werror", f"-I{PROTOCOL}"]
    flags += ["-shared", "-fPIC"] * shared
    sources = [NATIVE / f"{name}.c", *(PROTOCOL.glob("*.c") if name == "device" else ())]
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, *flags, *sources, "-lm", "-o", BUILT / name], check=True)
    return BUILT / name
