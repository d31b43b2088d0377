"""These tests use the installed package. Each runs in an empty folder of its own."""

import os
import sys

import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    # netCDF4 sets it as it is imported, and other processes should start without.
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)
