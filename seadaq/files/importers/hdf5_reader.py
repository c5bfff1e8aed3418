"""Reading an HDF5 file, which a MAT file of version 7.3 also is."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from seadaq.files.importers.columns import Column, check_depth, check_unpacked_size, reading_as
from seadaq.files.importers.nested import nested_columns


def read_hdf5(path: Path) -> list[Column]:
    with reading_as("MAT 7.3 or HDF5", path), h5py.File(path, "r", locking=False) as file:
        sizes: list[int] = []
        file.visititems(lambda _, item: sizes.append(_unpacked_size(item)))
        check_unpacked_size(path, sum(sizes))
        variables = _Variables(path, file).read(file["/"], 0)
    return nested_columns(path, variables)


def _unpacked_size(item: Any) -> int:
    if not isinstance(item, h5py.Dataset):
        return 0
    # A whole chunk is unpacked at once, even one that is larger than its dataset.
    return int(max(item.size or 0, math.prod(item.chunks or ())) * item.dtype.itemsize)


def _attribute(item: Any, *names: str) -> str:
    value = next((item.attrs[name] for name in names if name in item.attrs), "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


class _Variables:
    """Reads each object once, and nothing that is stored outside the file."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self.file = path, file
        self.seen: set[int] = set()

    def read(self, item: Any, depth: int) -> Any:
        check_depth(self.path, depth - 1)
        address = h5py.h5o.get_info(item.id).addr
        is_opaque = {"MATLAB_empty", "MATLAB_sparse", "MATLAB_object_decode"} & set(item.attrs)
        if is_opaque or address in self.seen:
            return None
        self.seen.add(address)
        if isinstance(item, h5py.Group):
            return self._group(item, depth)
        if not isinstance(item, h5py.Dataset) or item.is_virtual or item.external or not item.size:
            return None
        return self._dataset(item, depth)

    def _group(self, group: Any, depth: int) -> Any:
        members = {
            name: group[name]
            for name in group
            if name not in ("#refs#", "#subsystem#")
            and isinstance(group.get(name, getlink=True), h5py.HardLink)
        }
        fields = {name: self.read(member, depth + 1) for name, member in members.items()}
        # MATLAB stores a struct array as one list per field, and gives those lists no class.
        if fields and all(
            isinstance(fields[name], list) and "MATLAB_class" not in member.attrs
            for name, member in members.items()
        ):
            rows = zip(*fields.values(), strict=False)
            return [dict(zip(fields, row, strict=True)) for row in rows]
        return fields

    def _dataset(self, dataset: Any, depth: int) -> Any:
        if h5py.check_ref_dtype(dataset.dtype) is h5py.Reference:
            references = np.asarray(dataset[()]).T.flat
            items = [self.read(self.file[each], depth + 1) if each else None for each in references]
            return items[0] if len(items) == 1 else items
        if h5py.check_string_dtype(dataset.dtype) and dataset.shape == ():
            return dataset.asstr(errors="replace")[()]
        kind = _attribute(dataset, "MATLAB_class")
        if dataset.dtype.hasobject or (kind and dataset.dtype.names):  # the latter is complex
            return None
        values = np.asarray(dataset[()])
        if kind == "char":
            return values.astype("<u2").tobytes().decode("utf-16-le", errors="replace")
        if values.size == 1:
            return values.item()
        if unit := _attribute(dataset, "unit", "units", "Unit", "Units"):
            return Column("", values, unit)
        return values.T if kind else values
