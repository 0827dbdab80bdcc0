"""Writes groups of labelled arrays as a netCDF file, in a time that is linear in their number.

h5netcdf rewrites a dimension's whole list of variables for each one that it adds, which takes half
a minute for a factor of 2,000 levels. So it writes all but the draws, and those are added here.
"""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr


def to_netcdf(groups: Mapping[str, xr.Dataset], encoding: Mapping[str, Any]) -> bytes:
    """HDF5 does not recover from a full disk, so it only ever writes to memory."""
    import h5py

    content, draws = io.BytesIO(), groups["posterior"]
    tree = xr.DataTree.from_dict({**groups, "posterior": draws.coords.to_dataset()})
    tree.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    with h5py.File(content, "r+") as file:
        _add_variables(file["posterior"], draws)
    return content.getvalue()


def _add_variables(group: Any, dataset: xr.Dataset) -> None:
    """They are numbers, and each of their dimensions has a coordinate in the group already.

    netCDF's dimensions are HDF5's dimension scales: each variable lists its own, and each of
    those lists the variables that use it.
    """
    import h5py

    scales = {dim: group[dim] for dim in dataset.dims}
    numbers = {dim: scale.attrs["_Netcdf4Dimid"] for dim, scale in scales.items()}
    users: dict[object, list[tuple[Any, int]]] = {dim: [] for dim in scales}
    for name in dataset.data_vars:
        variable = dataset.variables[name]
        values = np.asarray(variable.values, dtype=float)
        stored = group.create_dataset(name, data=values, fillvalue=np.nan, track_order=True)
        own = np.empty(variable.ndim, dtype=object)
        for axis, dim in enumerate(variable.dims):
            own[axis] = np.array([scales[dim].ref], dtype=h5py.ref_dtype)
            users[dim].append((stored.ref, axis))
        stored.attrs.create("DIMENSION_LIST", own, dtype=h5py.vlen_dtype(h5py.ref_dtype))
        stored.attrs["_Netcdf4Coordinates"] = np.array([numbers[d] for d in variable.dims], "i4")
        stored.attrs.update({"_FillValue": [np.nan], **variable.attrs})
    entry = np.dtype([("dataset", h5py.ref_dtype), ("dimension", "u4")], align=True)
    for dim, scale in scales.items():
        scale.attrs["REFERENCE_LIST"] = np.array(users[dim], dtype=entry)
