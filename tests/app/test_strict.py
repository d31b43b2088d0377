"""compare --strict sees any difference, and verify any change to a file's end."""

import pathlib

import h5py
import numpy as np
import pytest
from support import cubelet, field, flip, write


@pytest.fixture
def packed():
    with h5py.File("run.h5", "w", userblock_size=512) as file:
        file["g/data"] = field((12, 20, 30))
        file["g/data"].attrs["units"] = "K"
        file["again"] = file["g/data"]
        file["soft"] = h5py.SoftLink("/g")
        file["outside"] = h5py.ExternalLink("other.h5", "/x")
        file["text"] = ["one", "two"]
        file["table"] = np.ones(3, "i2,f8")
        file["zero"] = 0.0
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))[1] = [1, 2, 3]
        file.attrs["target"] = file["text"].ref
    cubelet("compress run.h5 --abs 0.1")
    cubelet("compare --strict run.h5 run.cbl.h5")


def replace(file, name, value):
    del file[name]
    file[name] = value


@pytest.mark.parametrize(
    ("named", "change"),
    [
        ("units", lambda f: f["again"].attrs.create("units", "C")),
        ("units", lambda f: f["again"].attrs.pop("units")),
        ("extra", lambda f: f["g"].attrs.create("extra", 1)),
        ("target", lambda f: f.attrs.create("target", f["table"].ref)),
        ("more", lambda f: f.create_group("g/more")),
        ("soft", lambda f: replace(f, "soft", h5py.SoftLink("/text"))),
        ("outside", lambda f: replace(f, "outside", h5py.ExternalLink("other.h5", "/y"))),
        ("data", lambda f: replace(f, "again", f["again"][()])),
        ("text", lambda f: f["text"].__setitem__(1, "twO")),
        ("table", lambda f: f["table"].__setitem__(2, (1, 2.0))),
        ("ragged", lambda f: f["ragged"].__setitem__(1, [1, 2])),
        ("zero", lambda f: f["zero"].__setitem__((), -0.0)),
        ("bound is broken", lambda f: f["again"].__setitem__((3, 4, 5), 1000)),
    ],
)
def test_any_change_is_named_whichever_file_comes_first(packed, named, change):
    with h5py.File("run.h5", "a") as file:
        change(file)
    assert named in cubelet("compare --strict run.h5 run.cbl.h5", status=1).stderr
    cubelet("compare --strict run.cbl.h5 run.h5", status=1)


def test_user_block_counts(packed):
    flip("run.h5", 100)
    assert "user block" in cubelet("compare --strict run.h5 run.cbl.h5", status=1).stderr


def test_comparing_nothing_fails():
    h5py.File("empty.h5", "w").close()
    assert "nothing" in cubelet("compare --strict empty.h5 empty.h5", status=1).stderr


def test_swapped_arguments_still_apply_the_bound(packed):
    with h5py.File("run.h5", "a") as file:
        file["again"][0] += 1
    cubelet("compare run.cbl.h5 run.h5", status=1)


@pytest.mark.parametrize("shape", [(12, 20, 30), (9,)])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: whole[:-16] + bytes(16),
        lambda whole: whole[:-64] + bytes(64),
        lambda whole: whole[:-5],
        lambda whole: whole + b"more",
    ],
)
def test_verify_wants_an_intact_seal_after_the_data(shape, spoil):
    write("run.h5", field(shape))
    cubelet("compress run.h5 --abs 0.1")
    path = pathlib.Path("run.cbl.h5")
    path.write_bytes(spoil(path.read_bytes()))
    cubelet("verify run.cbl.h5", status=1)
