"""Virtual datasets whose values are taken in: each source is read, or the file fails."""

import os
import resource
import tempfile

import h5py
import numpy as np
import pytest
from support import cubelet, field, read, round_trip, write

FRAME = field((6, 8))
ENDLESS = h5py.h5s.UNLIMITED


def virtual(path, shape, mappings, max_shape=None):
    """A mapping is a selection, a file, a source's shape and a selection there, or None for all."""

    def space(lengths, limits, selection):
        made = h5py.h5s.create_simple(lengths, limits)
        if selection:
            made.select_hyperslab(*selection)
        return made

    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_fill_value(np.array(-1, "f4"))
    for target, name, source_shape, source in mappings:
        limits = (ENDLESS, *source_shape[1:]) if source and max_shape else None
        there = space(source_shape, limits, source)
        settings.set_virtual(space(shape, max_shape, target), name.encode(), b"data", there)
    with h5py.File(path, "w") as file:
        whole = space(shape, max_shape, None)
        h5py.h5d.create(file.id, b"data", h5py.h5t.IEEE_F32LE, whole, dcpl=settings)


def frames(first, count, step=1):
    return (first, 0, 0), (count, 1, 1), (step, 1, 1), (1, *FRAME.shape)


def series(count, numbered=False):
    for index in range(count):
        write(f"{index}.h5", FRAME + index)
    if numbered:
        mappings = [(frames(0, ENDLESS), "%b.h5", FRAME.shape, None)]
        virtual("run.h5", (1, *FRAME.shape), mappings, (ENDLESS, *FRAME.shape))
    else:
        mappings = [(frames(i, 1), f"{i}.h5", FRAME.shape, None) for i in range(count)]
        virtual("run.h5", (count + 1, *FRAME.shape), mappings)


def interleaved():
    """Two growing files of other types, of which one lags."""
    write("0.h5", field((5, 6, 8), ">f8"), maxshape=(None, 6, 8))
    write("2.h5", field((3, 6, 8), "i2"), maxshape=(None, 6, 8), compression="gzip")
    mappings = [
        (frames(i, ENDLESS, 2), f"{2 * i}.h5", (1, 6, 8), frames(0, ENDLESS)) for i in (0, 1)
    ]
    virtual("run.h5", (2, 6, 8), mappings, (ENDLESS, 6, 8))


def nested():
    series(4)
    os.rename("run.h5", "inner.h5")
    virtual("run.h5", (3, 6, 8), [(frames(1, 2), "inner.h5", (5, 6, 8), frames(0, 2, 2))])


KINDS = [lambda: series(4), lambda: series(4, numbered=True), interleaved, nested]


@pytest.mark.parametrize("make", KINDS)
def test_values_are_those_that_libhdf5_gives(make):
    make()
    round_trip("-d /data --lossless --verify")
    assert np.array_equal(read("back.h5"), read("run.h5"))
    assert len(np.unique(read("back.h5"))) > 40


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("harm", ["locked", "cut"])
def test_a_source_that_cannot_be_read_fails_the_file(make, harm):
    make()
    with h5py.File("2.h5", "a") as file:
        if harm == "cut":
            file.close()
            os.truncate("2.h5", 700)
        assert "2.h5" in cubelet("compress run.h5 -d /data --lossless", status=1).stderr
    assert not os.path.exists("run.cbl.h5")


@pytest.mark.parametrize("harm", ["absent", "renamed dataset", "other shape"])
def test_a_source_that_lacks_the_values_fails_the_file(harm):
    series(4)
    with h5py.File("2.h5", "a") as file:
        file.move("data", "other")
        if harm == "other shape":
            file["data"] = FRAME[1:]
    if harm == "absent":
        os.remove("2.h5")
    assert "2.h5" in cubelet("compress run.h5 -d /data --lossless", status=1).stderr


def test_a_circle_of_sources_fails():
    virtual("run.h5", (1, 6, 8), [(frames(0, 1), "run.h5", (1, 6, 8), None)])
    assert "circle" in cubelet("compress run.h5 -d /data --lossless", status=1).stderr


@pytest.mark.parametrize("numbered", [False, True])
def test_few_sources_are_open_at_once(numbered):
    series(150, numbered)
    cubelet(
        "compress run.h5 -d /data --lossless --verify",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
    )
    cubelet("decompress run.cbl.h5 -o back.h5")
    assert np.array_equal(read("back.h5")[:150], [FRAME + index for index in range(150)])


def test_update_sees_a_change_in_a_source():
    series(4)
    command = "compress run.h5 -d /data --lossless --update"
    cubelet(command)
    assert "skipped" in cubelet(command).stdout
    write("2.h5", FRAME + 9)
    cubelet(command)
    cubelet("decompress run.cbl.h5 -o back.h5")
    assert np.array_equal(read("back.h5")[2], FRAME + 9)


def chain_to_one_part():
    write("part.h5", field((9, 20, 30)))
    for name, source in (("mid.h5", "part.h5"), ("run.h5", "mid.h5")):
        virtual(name, (9, 20, 30), [(None, source, (9, 20, 30), None)])


def test_an_update_sees_a_change_in_the_source_of_a_source():
    chain_to_one_part()
    command = "compress run.h5 -d data --abs 0.01 --update"
    cubelet(command)
    assert "up to date" in cubelet(command).stdout
    with h5py.File("part.h5", "a") as file:
        file["data"][...] += 5
    cubelet(command)
    cubelet("compare run.h5 run.cbl.h5")


@pytest.mark.parametrize(
    "command",
    [
        "compress --abs 1 --verify -o out.h5",
        "decompress -o out.npy",
        "preview -o out.png",
        "advise -o out.png",
    ],
)
def test_values_from_a_private_source_stay_private(command, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        chain_to_one_part()
        os.chmod("run.h5", 0o644)
        os.chmod("part.h5", 0o600)
        cubelet(command + " run.h5 -d data")
        assert os.stat(command.split()[-1]).st_mode & 0o777 == 0o600


def test_compare_reads_virtual_values_that_are_named_and_says_when_it_does_not():
    for name, shift in (("one", 0), ("two", 5)):
        os.mkdir(name)
        write(f"{name}/part.h5", FRAME + shift)
        virtual(f"{name}/run.h5", FRAME.shape, [(None, "part.h5", FRAME.shape, None)])
    assert "not compared" in cubelet("compare --strict one/run.h5 two/run.h5").stderr
    assert "differs" in cubelet("compare --strict -d data one/run.h5 two/run.h5", status=1).stderr
