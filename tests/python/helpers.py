"""Test data, and other processes."""

import pathlib
import re
import subprocess
import sys

import h5py
import numpy as np


def field(shape, dtype="f4", seed=1):
    """Smooth values from about 10 to 110, with a little noise."""
    axes = np.indices(shape, sparse=True)
    phase = sum(axis * (0.07 + 0.02 * i) for i, axis in enumerate(axes)) + seed
    noise = np.random.default_rng(seed).normal(0, 0.05, shape)
    return np.asarray(60 + 49 * np.sin(phase) + noise).astype(dtype)


def worst_error(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(np.longdouble) - other.astype(np.longdouble)).max(initial=0)


def write(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=values, **options)


def read(path, name="data"):
    with h5py.File(path) as file:
        return file[name][()]


def stored_bytes(path, name="data"):
    with h5py.File(path) as file:
        return file[name].id.get_storage_size()


def python(script):
    """Runs it in a new interpreter, and returns what it prints."""
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300)


def shell(script):
    return subprocess.check_output(["bash", "-euc", script], text=True, timeout=300)


def follow(page, heading=None):
    """Runs the shell and Python examples of a page of the manual, or of one of its sections.

    Returns the names that the Python ones define.
    """
    text = (pathlib.Path(__file__).parents[2] / page).read_text()
    if heading is not None:
        text = text.split(f"\n## {heading}")[1].split("\n## ")[0]
    examples = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert examples
    names = {}
    for language, code in examples:
        if language == "sh":
            shell(code)
        else:
            exec(code, names)
    return names
