"""Each test runs in an empty folder of its own. CUBELET names the program."""

import h5py
import netCDF4  # noqa: F401 (from 4.9.3 on, libnetcdf resets the folders of plugins as it starts)
import pytest
from support import PLUGIN_PATH, SANITIZED, field

if not SANITIZED:
    h5py.h5pl.prepend(PLUGIN_PATH.encode())


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def volume():
    """The values of /data in run.h5."""
    values = field((40, 36, 50))
    with h5py.File("run.h5", "w") as file:
        file["data"] = values
        file["data"].attrs["units"] = "K"
    return values
