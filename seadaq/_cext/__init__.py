"""The compiled parts. Their sources are in `cext/`, and there is no fallback for them."""

import importlib.util

from seadaq.errors import SeadaqError


class MissingExtensionError(SeadaqError, ImportError):
    """The package was imported from its source folder, where nothing has been compiled."""


if importlib.util.find_spec(f"{__name__}.core") is None:
    raise MissingExtensionError(
        f"seadaq's compiled loop is not in {__path__[0]}. Python started in a clone finds the "
        "source there before the installed package: start it elsewhere, or `pip install -e .`"
    )
