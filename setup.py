"""Builds `cext/` as the two extensions in `seadaq._cext`: `core` and `plant`."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PROTOCOL = Path("firmware_protocol")
OPTIMISE = ["-O2", "-g0", "-fvisibility=hidden", "-fno-math-errno"]
# Both arise in the C that Cython writes, for const pointers and for structs returned with an error.
QUIET = ["-Wno-discarded-qualifiers", "-Wno-maybe-uninitialized"]
DIRECTIVES = {"language_level": 3, "cdivision": True, "autotestdict": False, "auto_pickle": False}
JOBS = os.cpu_count() or 1

extensions = [
    Extension(
        f"seadaq._cext.{name}",
        [f"cext/{name}/module.pyx"],
        include_dirs=[str(PROTOCOL)],
        depends=[str(file) for file in PROTOCOL.glob("*.[ch]")],
        extra_compile_args=OPTIMISE + QUIET,
    )
    for name in ("core", "plant")
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/c",
        include_path=["."],
        compiler_directives=DIRECTIVES,
        quiet=True,
    ),
    options={"build_ext": {"parallel": JOBS}},
)
