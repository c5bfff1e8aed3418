"""The identified joint as a model for MuJoCo. Nothing here imports MuJoCo."""

from seadaq.files.mjcf.export import MjcfExport, export_mjcf

__all__ = ["MjcfExport", "export_mjcf"]
