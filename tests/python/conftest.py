"""These tests use the installed package. Each runs in an empty folder of its own."""

import os
import sys

import distributed
import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    # netCDF4 sets it as it is imported, and other processes should start without.
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client
