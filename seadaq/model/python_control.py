"""The import of python-control, which is optional."""

from typing import Any

from seadaq.errors import InputError


def import_control() -> Any:
    try:
        import control
    except ImportError as error:
        raise InputError("to_control() needs python-control", "pip install control") from error
    return control
