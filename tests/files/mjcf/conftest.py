import mujoco
import pytest

from seadaq.files.mjcf import export_mjcf


@pytest.fixture
def exported(tmp_path):
    """A bench's model, as MuJoCo loads it."""

    def load(bench, **options):
        path = export_mjcf(bench, tmp_path / "joint.xml", **options).path
        return mujoco.MjModel.from_xml_path(str(path))

    return load
