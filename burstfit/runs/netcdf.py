"""Writing `posterior.nc` a batch at a time."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import IO, Any

import h5netcdf
import h5py
import numpy as np

from burstfit.runs.batch import Batch, Variable
from burstfit.runs.record import RunRecord

_GROWING = ("gene", "entry")
_ENTRIES_PER_CHUNK = 1 << 16
_COMPRESSED = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
_MOST_UNCOMPRESSED = 1 << 20


def write_netcdf(file: IO[bytes], batches: Iterable[Batch], record: RunRecord) -> None:
    """The first batch sets the layout. Variables with no growing dimension are taken from it alone."""
    batches = iter(batches)
    first = next(batches)
    guarded = _Guarded(file)
    with h5netcdf.File(guarded, "w") as netcdf:
        for key, variable in _with_coordinates(first).items():
            _define(netcdf, key, variable)
        for group in netcdf.groups.values():
            group.attrs["inference_library"] = "burstfit"
            group.attrs["inference_library_version"] = record["versions"]["burstfit"]
    guarded.check()
    # h5py appends in a twentieth of h5netcdf's time. NetCDF takes an unlimited dimension's length from its variables.
    with h5py.File(guarded, "r+") as hdf:
        stored = {key: hdf[key] for key, variable in _with_coordinates(first).items() if _axis(variable) is not None}
        for batch in chain([first], batches):
            variables = _with_coordinates(batch)
            for key, dataset in stored.items():
                axis, values = _axis(variables[key]), variables[key].values
                assert axis is not None
                end = dataset.shape[axis]
                dataset.resize(end + values.shape[axis], axis)
                dataset[(slice(None),) * axis + (slice(end, None),)] = values
            guarded.check()
    guarded.check()


class _Guarded:
    """A file that holds its errors back for `check`: after a failed write, as on a full disk, HDF5 crashes."""

    def __init__(self, file: IO[bytes]) -> None:
        self._error: OSError | None = None
        for method in ("read", "readinto", "write", "seek", "tell", "truncate", "flush"):
            setattr(self, method, self._guard(getattr(file, method)))

    def _guard(self, action: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(*arguments: Any) -> Any:
            try:
                return action(*arguments)
            except OSError as error:
                self._error = error

        return guarded

    def check(self) -> None:
        if self._error is not None:
            raise self._error


def _axis(variable: Variable) -> int | None:
    return next((axis for axis, dim in enumerate(variable.dims) if dim in _GROWING), None)


def _with_coordinates(batch: Batch) -> dict[str, Variable]:
    coordinates = {}
    for key, (dims, values) in batch.variables.items():
        for dim, length in zip(dims, values.shape, strict=True):
            name = f"{key.partition('/')[0]}/{dim}"
            if name not in coordinates and dim != "entry":
                labels = np.array(batch.labels[dim], object) if dim in batch.labels else np.arange(length)
                coordinates[name] = Variable((dim,), labels)
    return coordinates | batch.variables


def _define(netcdf: h5netcdf.File, key: str, variable: Variable) -> None:
    group_name, _, name = key.partition("/")
    if group_name not in netcdf.groups:
        netcdf.create_group(group_name)
    group = netcdf[group_name]
    dims, values = variable
    for dim, length in zip(dims, values.shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = None if dim in _GROWING else length
    storage: dict[str, Any] = {"data": values}
    if dims == ("entry",):
        storage = {"chunks": (_ENTRIES_PER_CHUNK,), **_COMPRESSED}
    elif _axis(variable) is not None:
        storage = {"chunks": values.shape}
    elif values.size > _MOST_UNCOMPRESSED:
        storage |= _COMPRESSED
    group.create_variable(name, dims, h5py.string_dtype() if values.dtype == object else values.dtype, **storage)
