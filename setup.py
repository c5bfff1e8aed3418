"""Builds `cext/core` and `cext/plant` as the two extensions in `seadaq._cext`."""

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

# Cython finds a .pxd by its dotted name, so `cext/` must appear at the package's path. It learns
# from the source folder that this path is a package.
package = Path("build/pxd/seadaq")
package.mkdir(parents=True, exist_ok=True)
if not (package / "_cext").is_symlink():
    (package / "_cext").symlink_to("../../../cext/links")

extensions = [
    Extension(
        f"seadaq._cext.{source.parent.name if source.stem == 'module' else source.stem}",
        [str(source)],
        include_dirs=[str(PROTOCOL)],
        depends=[str(file) for file in PROTOCOL.glob("*.[ch]")],
        extra_compile_args=OPTIMISE + QUIET,
    )
    for source in sorted(Path("cext").glob("*/*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/c",
        include_path=[str(package.parent), "."],
        compiler_directives=DIRECTIVES,
        quiet=True,
    ),
    options={"build_ext": {"parallel": JOBS}},
)
