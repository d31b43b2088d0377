"""Compression on a real local cluster."""

import os
import signal

import distributed
import h5py
import numpy as np
import pytest
from helpers import field, python, read, write

import cubelet

SHAPE = (40, 70, 90)
# Small bricks make several tasks of a small volume.
BRICK = (8, 16, 16)


def assert_as_the_command_writes(source, **options):
    spread = cubelet.dask.compress(source, "spread.h5", device="cpu", **options)
    alone = cubelet.compress(source, "alone.h5", device="cpu", **options)
    for key in ("datasets", "warnings", "device"):
        assert spread[key] == alone[key]
    assert cubelet.verify("spread.h5")["seal"] == "sealed"
    assert read("spread.h5").tobytes() == read("alone.h5").tobytes()


@pytest.mark.filterwarnings("ignore::cubelet.CubeletWarning")
@pytest.mark.parametrize(
    "bound",
    [{"abs": 0.1}, {"rel": 1e-3}, {"rel": 1e-3, "per": 0}, {"psnr": 60}, {"lossless": True}],
)
def test_workers_give_the_commands_values(client, bound):
    values = field(SHAPE)
    # One in each of two tasks: only together are they a sentinel.
    values[0, 0, 0] = values[-1, -1, -1] = -9999
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("data", data=values, chunks=(5, 35, 30), compression="gzip")
        file["names"] = [b"kept", b"as they are"]
    assert_as_the_command_writes("run.h5", brick=BRICK, **bound)


def test_unwritten_chunks_frames_and_npy_files_are_taken(client):
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset("data", (6, *SHAPE), "f4", chunks=(1, *BRICK))
        data[:4, 8:] = field((4, 32, 70, 90))
    assert_as_the_command_writes("run.h5", rel=1e-3, brick=(3, *BRICK))
    np.save("run.npy", np.asfortranarray(field(SHAPE, ">c8")))
    assert_as_the_command_writes("run.npy", abs=0.1, brick=(8, 14, 16), force=True)


def test_a_folder_is_mirrored_and_a_bad_file_is_named(client):
    os.mkdir("runs")
    for seed in range(4):
        write(f"runs/{seed}.h5", field(SHAPE, seed=seed), compression="gzip")
    with h5py.File("runs/2.h5", "a") as file:
        file["data"].id.write_direct_chunk((0, 0, 0), b"not gzip")
    with pytest.raises(cubelet.FileError, match="2.h5.*gzip") as raised:
        cubelet.dask.compress("runs", "packed/", recursive=True, abs=0.1)
    assert [report["status"] for report in raised.value.reports] == ["ok", "ok", "failed", "ok"]
    assert sorted(os.listdir("packed")) == ["0.h5", "1.h5", "3.h5"]
    assert cubelet.compare("runs/3.h5", "packed/3.h5")["status"] == "ok"


def test_a_worker_that_is_killed_midway_changes_nothing(client):
    mark = os.path.abspath("killed")

    class KillsOneWorker(distributed.WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **kwargs):
            self.started += finish == "executing"
            if self.started == 3:
                try:
                    os.mkdir(mark)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    write("run.h5", field((100, 130, 130)))
    client.register_plugin(KillsOneWorker(), name="killer")
    assert_as_the_command_writes("run.h5", abs=0.1, brick=BRICK)
    assert os.path.exists(mark)


@pytest.mark.parametrize(("views", "ranks"), [(["0,1", "1,0"], [0, 0]), (["0,1", "0,1"], [0, 1])])
def test_workers_whose_gpus_are_rotated_already_take_their_first(client, views, ranks):
    client.wait_for_workers(2, timeout=120)  # one that another test killed may still be starting
    for worker, view in zip(client.nthreads(), views, strict=True):
        client.run(
            lambda view: os.environ.update(CUDA_VISIBLE_DEVICES=view), view, workers=[worker]
        )
    assert sorted(cubelet.dask._Dispatcher(client, "cuda")._ranks().values()) == ranks


def test_an_adaptive_cluster_wakes_under_a_long_temporary_folder():
    write("run.h5", field(SHAPE))
    os.mkdir("long" * 40)
    python(
        """
import cubelet, distributed, os, tempfile
tempfile.tempdir = os.path.abspath("long" * 40)
options = dict(processes=False, protocol="inproc://", dashboard_address="127.0.0.1:0")
with distributed.LocalCluster(n_workers=0, **options) as cluster:
    cluster.adapt(minimum=0, maximum=1, interval="100ms")
    with distributed.Client(cluster):
        cubelet.dask.compress("run.h5", abs=0.1)
"""
    )
    assert cubelet.compare("run.h5", "run.cbl.h5")["status"] == "ok"


@pytest.mark.parametrize("first", ["import cubelet", "pass"])
def test_workers_read_what_their_client_can(first):
    write("run.h5", field(SHAPE))
    cubelet.compress("run.h5", abs=0.1)
    python(
        f"""
{first}
import distributed, h5py
with distributed.Client(n_workers=1, dashboard_address="127.0.0.1:0", host="127.0.0.1") as client:
    import cubelet
    assert client.submit(lambda: h5py.File("run.cbl.h5")["data"][...].size).result() > 0
"""
    )
