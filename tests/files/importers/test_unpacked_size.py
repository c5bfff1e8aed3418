"""A small file that would unpack past the limit is refused before it is unpacked."""

import h5py
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import scipy.io

from seadaq.errors import InputError
from seadaq.files.importers import columns
from seadaq.files.importers.table import load_table

SIGNALS = {name: np.zeros(100_000) for name in "abc"}


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        for name, values in SIGNALS.items():
            file.create_dataset(name, data=values, chunks=(50_000,), compression="gzip")


WRITERS = {
    "h5": write_hdf5,
    "npz": lambda path: np.savez_compressed(path, **SIGNALS),
    "mat": lambda path: scipy.io.savemat(path, SIGNALS, do_compression=True),
    "parquet": lambda path: pyarrow.parquet.write_table(
        pyarrow.table(SIGNALS), path, row_group_size=30_000
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_the_limit_applies_to_the_stated_size_of_all_signals(tmp_path, monkeypatch, kind):
    WRITERS[kind](path := tmp_path / f"zeros.{kind}")
    assert path.stat().st_size < 20_000
    monkeypatch.setattr(columns, "MAX_BYTES", 2_401_000)
    assert len(load_table(path).column("c")) == 100_000

    monkeypatch.setattr(columns, "MAX_BYTES", 2_399_000)
    monkeypatch.delattr(scipy.io, "loadmat")
    monkeypatch.delattr(pyarrow.parquet.ParquetFile, "read")
    monkeypatch.delattr(h5py.Dataset, "__getitem__")
    monkeypatch.delattr(np.lib.format, "read_array")
    with pytest.raises(InputError, match=r"unpacks to 2,400,\d+ bytes and the limit is 2,399,000"):
        load_table(path)
