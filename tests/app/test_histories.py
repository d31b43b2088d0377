"""Random histories of a project, in which nothing that cubelet has removed may be lost.

CUBELET_HISTORIES=FIRST:END plays those seeds, in place of the first few.
"""

import os
import pathlib
import random
import shutil
import signal

import h5py
import numpy as np
import pytest
from support import cubelet, faults, field, needs_plugin, read, worst_error, write

SHAPE = (8, 12, 14)
BASE = field(SHAPE)
NAMES = ["a.h5", "b.h5", "deep/a.h5", "a.npy", "log.txt", "deep/log.txt"]
SEEDS = range(*map(int, os.environ.get("CUBELET_HISTORIES", "0:20").split(":")))


def content(path):
    """What a file holds, as an array, whether it is compressed or not."""
    if path.suffix == ".txt":
        return np.frombuffer(path.read_bytes(), "u1")
    return np.load(path) if path.suffix == ".npy" else read(path)


def files_in(folder):
    paths = pathlib.Path(folder).rglob("*")
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.version = 0
        self.owed = []  # values that cubelet has removed, and the bound that it was given
        self.work = {}  # restored files that have been edited since, and what they hold
        self.log = []
        for folder in ("in", "out", "back", "aside"):
            shutil.rmtree(folder, ignore_errors=True)
            os.makedirs(folder + "/deep")

    def fill(self, path, in_place):
        """Every version has the same size, and half of them the same time."""
        self.version += 1
        values = BASE + np.float32(3 * self.version)
        if path.suffix == ".txt":
            path.write_text(f"step {self.version:04}")
        elif path.suffix == ".npy":
            np.save(path, values)
        elif in_place:
            # The worker of a run that was killed may hold its lock for a moment more.
            with h5py.File(path, "a", locking=False) as file:
                file["data"][...] = values
        else:
            write(path, values)
        if self.random.random() < 0.5:
            os.utime(path, (1e9, 1e9))

    def pick(self, folder):
        return self.random.choice(files_in(folder) or [None])

    def name_like(self, path):
        names = [name for name in NAMES if name.endswith(path.suffix)]
        return pathlib.Path("in", self.random.choice(names))

    def write(self):
        path = pathlib.Path("in", self.random.choice(NAMES))
        if self.random.random() < 0.5:
            path.unlink(missing_ok=True)
        self.fill(path, in_place=False)

    def edit(self):
        if path := self.pick("in"):
            self.fill(path, in_place=True)

    def move(self):
        if path := self.pick(self.random.choice(["in", "in", "aside"])):
            os.replace(path, self.name_like(path))

    def link_aside(self):
        if path := self.pick("in"):
            self.version += 1
            os.link(path, f"aside/{self.version}{path.suffix}")

    def bring_back(self):
        if path := self.pick("back"):
            target = self.name_like(path)
            target.unlink(missing_ok=True)
            shutil.copy2(path, target)

    def edit_restored(self):
        if path := self.pick("back"):
            self.fill(path, in_place=True)
            self.work[path] = content(path)

    def run(self, command):
        kill_at = self.random.choice([0, 0, self.random.randrange(1, 70)])
        options = {"env": faults(kill_at=kill_at), "start_new_session": True}
        done = cubelet(command + " --mirror --update", status=None, **options)
        self.log.append(f"  {command}, killed at {kill_at}: {done.returncode}\n{done.stderr}")
        assert done.returncode in (0, 1, -signal.SIGKILL)
        return done.returncode

    def compress(self, options=""):
        before = {path: content(path) for path in files_in("in")}
        is_first = not files_in("out")
        bound = self.random.choice([0.01, 0.01, 0.01, 0.5])
        status = self.run(f"compress -r in -o out/ --abs {bound}{options}")
        self.owed += [(values, bound) for path, values in before.items() if not path.exists()]
        if status == 0:
            for values in before.values():
                assert self.can_be_had(values, bound)
            assert not (options and files_in("in"))
        # Refusing everything would lose nothing either.
        has_namesakes = {"a.h5", "a.npy"} <= {str(path.relative_to("in")) for path in before}
        assert status != 1 or not is_first or not before or has_namesakes

    def archive(self):
        self.compress(" --remove")

    def restore(self):
        self.run("decompress -r out -o back/")

    def can_be_had(self, values, bound):
        limit = 0 if values.dtype == "u1" else bound
        found = map(content, files_in("out"))
        return any(one.shape == values.shape and worst_error(one, values) <= limit for one in found)

    def play(self, step_count):
        steps = [self.write] * 4 + [self.archive] * 3 + [self.edit] * 2
        steps += [self.move, self.compress, self.restore, self.link_aside]
        steps += [self.bring_back, self.edit_restored]
        for step in [self.write, *self.random.choices(steps, k=step_count)]:
            self.log.append(step.__name__)
            step()
            for values, bound in self.owed:
                assert self.can_be_had(values, bound)
            for path, values in self.work.items():
                assert np.array_equal(content(path), values)


@needs_plugin
@pytest.mark.parametrize("seed", SEEDS)
def test_every_version_that_was_removed_can_still_be_had(seed):
    history = History(seed)
    try:
        history.play(16)
    finally:
        print("\n".join(history.log))
