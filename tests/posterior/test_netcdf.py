"""The draws are written as h5netcdf would write them."""

import io

import h5py
import numpy as np
import xarray as xr
from made_up import made_up

from stangen.posterior.labelled import posterior_groups
from stangen.posterior.netcdf import to_netcdf


def layout_of(content):
    """Each array's attributes with their types, and with references as the names they lead to."""

    def named(value):
        if isinstance(value, h5py.Reference):
            return file[value].name
        if isinstance(value, np.ndarray | np.void):
            return [named(each) for each in value]
        return str(value)

    with h5py.File(io.BytesIO(content)) as file:
        return {
            name: {key: (x.attrs.get_id(key).dtype, named(x.attrs[key])) for key in x.attrs}
            for name, x in file["posterior"].items()
        }


def test_the_file_is_the_one_that_xarray_writes():
    table = {"y": [1.2, 3.1, 2.4, 5.5, 4.2, 6.3], "é/x": [0, 1, 2, 2, 1, 5], "g": list("aabbcc")}
    text = "y ~ `é/x` + (`é/x` | g); sigma ~ 1 + (1 | g)"
    groups, theirs = posterior_groups(made_up(text, table).posterior), io.BytesIO()
    assert any(x.attrs for x in groups["posterior"].values())
    xr.DataTree.from_dict(groups).to_netcdf(theirs, engine="h5netcdf")
    ours = to_netcdf(groups, {})
    found, expected = layout_of(ours), layout_of(theirs.getvalue())
    for attributes in (*found.values(), *expected.values()):
        attributes.get("REFERENCE_LIST", (None, []))[1].sort()
    assert found == expected
    with xr.open_datatree(io.BytesIO(ours), engine="h5netcdf") as tree:
        xr.testing.assert_identical(tree["posterior"].to_dataset(), groups["posterior"])
        assert list(tree["posterior"].data_vars) == list(groups["posterior"].data_vars)
