"""A bench tool for series elastic actuators. The public API is what this module exports."""

import importlib
from typing import TYPE_CHECKING, Any

from seadaq.errors import AnalysisError, DaemonError, DeviceError, InputError, SeadaqError
from seadaq.version import __version__ as __version__

if TYPE_CHECKING:
    from seadaq import model
    from seadaq.analysis.frf.estimate import estimate_frf
    from seadaq.analysis.identify.estimate import identify
    from seadaq.analysis.static.efficiency import fit_efficiency
    from seadaq.analysis.static.spring import fit_spring
    from seadaq.files.bench import load_bench
    from seadaq.files.recording.load import load_recording
    from seadaq.sim.simulator import Simulator
    from seadaq.stream.client import Client
    from seadaq.stream.live import live_samples

__all__ = [
    "AnalysisError",
    "Client",
    "DaemonError",
    "DeviceError",
    "InputError",
    "SeadaqError",
    "Simulator",
    "estimate_frf",
    "fit_efficiency",
    "fit_spring",
    "identify",
    "live_samples",
    "load_bench",
    "load_recording",
    "model",
]

# Imported on first use, since `seadaq stop` must not wait for SciPy.
_HOMES = {
    "Client": "stream.client",
    "Simulator": "sim.simulator",
    "estimate_frf": "analysis.frf.estimate",
    "fit_efficiency": "analysis.static.efficiency",
    "fit_spring": "analysis.static.spring",
    "identify": "analysis.identify.estimate",
    "live_samples": "stream.live",
    "load_bench": "files.bench",
    "load_recording": "files.recording.load",
}


def __getattr__(name: str) -> Any:
    if name == "model":
        return importlib.import_module("seadaq.model")
    if name not in _HOMES:
        raise AttributeError(f"module 'seadaq' has no attribute {name!r}")
    return getattr(importlib.import_module(f"seadaq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
