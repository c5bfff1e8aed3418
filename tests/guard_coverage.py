"""`make guard-coverage`: fails unless the tests run every line of the gate and the guards.

They run without the GIL, where Python cannot trace them. So gcc counts the lines, in a copy of the
package, and Cython's comments lead back from its C to the source.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

GUARDS = ("gate", "guards", "gaps", "plausibility", "energy_guard", "device_clock")
TESTS = ("test_gate.py", "test_sensor_guards.py", "test_observer.py")
ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "build" / "coverage"
EXTENSIONS = Path("seadaq", "_cext")


def run(*command, **options):
    environment = os.environ | {"PYTHONPATH": str(COPY)}
    return subprocess.run(list(map(str, command)), cwd=COPY, env=environment, check=True, **options)


def build():
    shutil.rmtree(COPY, ignore_errors=True)
    for folder in ("seadaq", "tests"):
        shutil.copytree(ROOT / folder, COPY / folder)
    shutil.copy(ROOT / "pyproject.toml", COPY)
    shutil.copytree(ROOT / "cext", COPY / EXTENSIONS, dirs_exist_ok=True)
    for name in GUARDS:
        source = EXTENSIONS / f"{name}.pyx"
        run(
            sys.executable,
            "-m",
            "cython",
            "-3",
            "-X",
            "cdivision=True",
            source,
        )
        library = source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
        options = ("-shared", "-fPIC", "-w", "--coverage", "-I", sysconfig.get_path("include"))
        run("gcc", *options, source.with_suffix(".c"), "-o", library)


def counts_of(name):
    """How often each line of the module's own functions was run, by its first line of C."""
    [data] = (COPY / EXTENSIONS).glob(f"{name}.*.gcda")
    report = json.loads(run("gcov", "--json-format", "--stdout", data, capture_output=True).stdout)
    [file] = (each for each in report["files"] if each["file"].endswith(f"{name}.c"))
    c_counts = {
        line["line_number"]: line["count"]
        for line in file["lines"]
        if line["function_name"].startswith("__pyx_f_6seadaq")
    }
    counts, source_line = {}, None
    for number, text in enumerate((COPY / file["file"]).read_text().splitlines(), 1):
        if origin := re.match(r' */\* "(.*)":(\d+)', text):
            source_line = int(origin[2]) if origin[1].endswith(f"{name}.pyx") else None
        elif source_line and number in c_counts:
            counts.setdefault(source_line, c_counts[number])
    return counts


def main():
    build()
    run(sys.executable, "-m", "pytest", "-q", *(Path("tests", "cext", test) for test in TESTS))
    is_whole = True
    for name in GUARDS:
        counts = counts_of(name)
        missed = sorted(line for line, count in counts.items() if not count)
        print(f"cext/{name}.pyx: {len(counts) - len(missed)} of {len(counts)} lines", *missed)
        is_whole &= bool(counts) and not missed
    return 0 if is_whole else "The lines whose numbers are listed have no test."


if __name__ == "__main__":
    sys.exit(main())
