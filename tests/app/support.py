"""Running the program, and making and reading test data."""

import json
import os
import pathlib
import subprocess

import h5py
import numpy as np
import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("CUBELET", str(ROOT / "build" / "cubelet"))
PLUGIN_PATH = subprocess.check_output([PROGRAM, "plugin-path"], text=True).strip()
SANITIZED = bool(os.environ.get("CUBELET_SANITIZE"))
FILTER = 40097

needs_plugin = pytest.mark.skipif(SANITIZED, reason="other programs cannot load a sanitized plugin")


preloads = pytest.mark.skipif(SANITIZED, reason="the sanitizer's library must be loaded first")


def faults(**settings):
    """An environment in which the file system misbehaves as tests/app/faults.cpp describes."""
    shim = pathlib.Path(PROGRAM).with_name("libfaults.so")
    named = {"FAULT_" + name.upper(): str(value) for name, value in settings.items()}
    return os.environ | named | {"LD_PRELOAD": str(shim)}


def cubelet(*words, status=0, **options):
    """Runs the program. A single string is split at spaces."""
    words = words[0].split() if len(words) == 1 else words
    done = subprocess.run(
        [PROGRAM, *words], capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert status is None or done.returncode == status, done.stderr
    return done


def reports(command, status=0):
    return [
        json.loads(line) for line in cubelet(command + " --json", status=status).stdout.splitlines()
    ]


def datasets(command, status=0):
    """The datasets of a one-file report, by name."""
    (report,) = reports(command, status)
    return {dataset["name"]: dataset for dataset in report["datasets"]}


def round_trip(options, source="run.h5"):
    """Writes packed.h5 and back.h5, and returns what compress said of each dataset."""
    said = datasets(f"compress {source} -f -o packed.h5 {options}")
    cubelet("decompress packed.h5 -f -o back.h5")
    return said


def field(shape, dtype="f4"):
    """Smooth values from about 10 to 110, with a little noise."""
    phase = sum(axis * (0.07 + 0.02 * i) for i, axis in enumerate(np.indices(shape, sparse=True)))
    noise = np.random.default_rng(1).normal(0, 0.05, shape)
    return (60 + 49 * np.sin(phase) + noise).astype(dtype)


def write(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=values, **options)


def read(path, name="data"):
    with h5py.File(path, "r") as file:
        return file[name][()]


def worst_error(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(np.longdouble) - other.astype(np.longdouble)).max()


def filters(dataset):
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(i)[:3] for i in range(settings.get_nfilters())]


def flip(path, offset, bit=0):
    data = bytearray(pathlib.Path(path).read_bytes())
    data[offset] ^= 1 << bit
    pathlib.Path(path).write_bytes(data)


def names_here():
    return sorted(os.listdir())
