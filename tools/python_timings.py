#!/usr/bin/env python3
"""Times reading map by map through the filter, parts of an array, and Dask with 1 and 2 workers.

Usage: python_timings.py maps|parts|dask     (needs the package with its hdf5 and dask extras)
"""

import multiprocessing
import os
import sys
import tempfile
import threading
import time
from typing import Any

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


def seconds_to_read(path: str, at_once: bool) -> float:
    with h5py.File(path) as file:
        data = file["data"]
        start = time.process_time()
        for part in [()] if at_once else range(len(data)):
            data[part]
        return time.process_time() - start


def time_maps() -> None:
    write_waves("run.h5", 128)
    cubelet.compress("run.h5", rel=1e-3, brick=(128, 128, 128))
    # Each run has a process of its own, so that the plugin starts with nothing kept.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, at_once in [("at once", True), ("one by one", False)]:
            seconds = min(pool.apply(seconds_to_read, ["run.cbl.h5", at_once]) for _ in range(5))
            print(f"128 maps {name}: {seconds:.2f} s of processor time, the least of 5 runs")


def time_parts() -> None:
    write_waves("run.h5", 256)
    with h5py.File("run.h5") as file:
        values = file["data"][:, :256, :256]
    corners = (32 * np.random.default_rng(1).integers(0, 8, (101, 3))).tolist()
    blocks = [{"region": tuple(slice(at, at + 32) for at in corner)} for corner in corners]
    cases: dict[str, list[dict[str, Any]]] = {"whole": [{}] * 5, "a block of 32^3": blocks}
    cases |= {f"coarse={factor}": [{"coarse": factor}] * 5 for factor in (2, 4, 8)}
    for turbo in (False, True):
        data = cubelet.encode(values, rel=1e-3, turbo=turbo)
        for name, calls in cases.items():
            seconds = []
            for options in calls:
                start = time.process_time()
                cubelet.decode(data, device="cpu", threads=1, **options)
                seconds.append(time.process_time() - start)
            print(f"turbo={turbo}, {name}: {1000 * np.median(seconds):.2f} ms on one thread")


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
    timings = {"maps": time_maps, "parts": time_parts, "dask": time_dask}
    if len(sys.argv) != 2 or sys.argv[1] not in timings:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        timings[sys.argv[1]]()
