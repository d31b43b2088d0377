#!/usr/bin/env python3
"""Times reading map by map through the filter, and Dask with one worker and with two.

Usage: python_timings.py maps|dask     (needs the installed package with its hdf5 and dask extras)
"""

import multiprocessing
import os
import sys
import tempfile
import threading
import time

import distributed
import h5py
import numpy as np
import psutil

import cubelet

MAP = (512, 512)
MIB = 1 << 20


def write_waves(path: str, map_count: int) -> None:
    """float32 waves of amplitude 1, with noise of 0.01."""
    random = np.random.default_rng(1)
    y, x = np.indices(MAP, "f4", sparse=True)
    with h5py.File(path, "w") as file:
        data = file.create_dataset("data", (map_count, *MAP), "f4")
        for z in range(map_count):
            waves = np.sin(0.05 * z + 0.07 * y) * np.cos(0.09 * x - 0.02 * z)
            data[z] = waves + 0.01 * random.standard_normal(MAP, "f4")


def seconds_a_map(path: str, cache_mib: int) -> float:
    os.environ["CUBELET_CACHE_MIB"] = str(cache_mib)
    with h5py.File(path) as file:
        data = file["data"]
        start = time.process_time()
        for z in range(len(data)):
            data[z]
        return (time.process_time() - start) / len(data)


def time_maps() -> None:
    write_waves("run.h5", 128)
    cubelet.compress("run.h5", rel=1e-3, brick=(128, 128, 128))
    for cache_mib in (0, 512):
        # The plugin reads its setting once.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds = pool.apply(seconds_a_map, ["run.cbl.h5", cache_mib])
        print(f"cache of {cache_mib} MiB: {1000 * seconds:.1f} ms of processor time a map")


def watch_memory(peaks: dict[str, int], done: threading.Event) -> None:
    client = psutil.Process()
    while not done.wait(0.2):
        for process in [client, *client.children(recursive=True)]:
            try:
                words, size = process.cmdline(), process.memory_info().rss
            except psutil.Error:
                continue
            role = "client" if process == client else "Dask worker"
            role = next((f"cubelet {w}" for w in words if w in ("work", "compress")), role)
            peaks[role] = max(peaks.get(role, 0), size)


def time_dask() -> None:
    write_waves("run.h5", 2048)
    for workers in (1, 2):
        peaks: dict[str, int] = {}
        done = threading.Event()
        with distributed.Client(n_workers=workers, threads_per_worker=1, dashboard_address=None):
            watcher = threading.Thread(target=watch_memory, args=(peaks, done), daemon=True)
            watcher.start()
            report = cubelet.dask.compress("run.h5", abs=1e-3, device="cpu", force=True)
            done.set()
            watcher.join()
        sizes = ", ".join(f"{role} {size // MIB}" for role, size in sorted(peaks.items()))
        print(f"{workers} of 2 workers: {report['seconds']:.1f} s; peak MiB: {sizes}")
    report = cubelet.compress("run.h5", abs=1e-3, device="cpu", threads=1, force=True)
    print(f"the command on one thread: {report['seconds']:.1f} s")


if __name__ == "__main__":
    timings = {"maps": time_maps, "dask": time_dask}
    if len(sys.argv) != 2 or sys.argv[1] not in timings:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        timings[sys.argv[1]]()
