"""Complex values: the bound holds for each part, and the file keeps its type and shape."""

import pathlib

import h5py
import numpy as np
import numpy.typing as npt
import pytest
from support import (
    cubelet,
    datasets,
    field,
    flip,
    needs_plugin,
    read,
    round_trip,
    worst_error,
    write,
)

SHAPE = (12, 20, 34)


def waves(shape: tuple[int, ...] = SHAPE, dtype: str = "c8") -> np.ndarray:
    return (field(shape, "f8") * np.exp(0.05j * field(shape, "f8"))).astype(dtype)


def parts(values: np.ndarray) -> np.ndarray:
    if values.dtype.names:
        return np.stack([values[name] for name in values.dtype.names])
    return np.stack([values.real, values.imag])


def pairs(dtype: npt.DTypeLike) -> np.ndarray:
    values = np.zeros(SHAPE, dtype)
    for name, part in zip(values.dtype.names or (), parts(waves()), strict=True):
        values[name] = 30 * part
    return values


@needs_plugin
@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16"])
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (5, 7, 34), "compression": "gzip", "shuffle": True},
        {"chunks": (5, 7, 9), "fletcher32": True, "maxshape": (None, 20, 34)},
    ],
)
def test_bound_holds_for_each_part(dtype: str, storage: dict[str, object]) -> None:
    values = waves(dtype=dtype)
    write("run.h5", values, **storage)
    said = round_trip("--abs 0.5")["/data"]
    assert (said["action"], said["shape"]) == ("compressed", list(SHAPE))
    assert said["type"].startswith(f"complex{8 * values.itemsize}")
    assert said["original_bytes"] == values.nbytes
    assert 0 < worst_error(parts(read("back.h5")), parts(values)) <= 0.5
    assert np.array_equal(read("packed.h5"), read("back.h5"))
    with h5py.File("run.h5") as one, h5py.File("back.h5") as two:
        for name in ("dtype", "chunks", "maxshape", "compression", "shuffle", "fletcher32"):
            assert getattr(one["data"], name) == getattr(two["data"], name)
    cubelet("compare run.h5 packed.h5")


@pytest.mark.parametrize(
    ("names", "part"),
    [(("real", "imag"), "f8"), (("realFloat", "imagFloat"), "f4"), (("Re", "Im"), "i2")],
)
def test_other_programs_names_for_the_parts_are_known(names: tuple[str, str], part: str) -> None:
    values = pairs([(name, part) for name in names])
    write("run.h5", values)
    assert round_trip("--abs 8")["/data"]["action"] == "compressed"
    assert read("back.h5").dtype == values.dtype
    assert 0 < worst_error(parts(read("back.h5")), parts(values)) <= 8


@pytest.mark.parametrize(
    "dtype",
    [
        [("time", "f4"), ("flux", "f4")],
        [("r", "f4"), ("i", "i4")],
        {"names": ["real", "imag"], "formats": ["f4", "f4"], "offsets": [0, 8], "itemsize": 12},
    ],
)
def test_other_pairs_are_copied(dtype: npt.DTypeLike) -> None:
    write("run.h5", pairs(dtype))
    assert round_trip("--abs 8")["/data"]["action"] == "copied"
    assert np.array_equal(parts(read("back.h5")), parts(read("run.h5")))


@pytest.mark.parametrize(("fill", "action"), [(-9 - 9j, "compressed"), (-9 + 0j, "copied")])
def test_unwritten_chunks_keep_their_fill_value(fill: complex, action: str) -> None:
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset(
            "data", (40, *SHAPE[1:]), "c16", chunks=(4, 20, 34), fillvalue=np.complex128(fill)
        )
        data[:12] = waves()
    assert round_trip("--abs 0.5")["/data"]["action"] == action
    assert (read("back.h5")[12:] == fill).all()
    assert worst_error(parts(read("back.h5")[:12]), parts(waves())) <= 0.5


def test_planes_are_copied_unless_asked_for_and_compressed_ones_survive_a_second_run() -> None:
    with h5py.File("run.h5", "w") as file:
        file["data"], file["plane"], file["one"] = waves(), waves((50, 60)), 1 + 2j
    assert list(round_trip("--abs 0.5")) == ["/data"]
    assert datasets("compress packed.h5 -o twice.h5 --abs 0.5 -d plane")["/plane"]["ratio"] > 2
    cubelet("decompress twice.h5 -o again.h5")
    assert np.array_equal(read("again.h5"), read("back.h5"))
    assert read("again.h5", "one") == 1 + 2j


@pytest.mark.parametrize("bound", ["--rel 1e-3", "--psnr 60"])
def test_a_bound_from_the_range_must_be_asked_for(bound: str) -> None:
    write("run.h5", waves())
    assert "-d" in round_trip(bound)["/data"]["note"]
    assert np.array_equal(read("back.h5"), waves())
    round_trip(f"{bound} -d *")
    assert 0 < worst_error(parts(read("back.h5")), parts(waves())) < 2


def test_a_part_that_the_bound_would_flatten_gets_its_own() -> None:
    write("run.h5", field(SHAPE) * (1 + 1e-4j))
    round_trip("--abs 0.5")
    assert worst_error(read("run.h5").imag, read("back.h5").imag) < 1e-4


def test_regions_bricks_and_damage_have_the_users_axes() -> None:
    write("run.h5", waves())
    round_trip("--abs 0.5 --brick 8x16x32")
    assert datasets("info packed.h5")["/data"]["brick"] == [8, 16, 32]
    for name in ("part.h5", "part.npy"):
        cubelet(f"decompress packed.h5 --region 2:9,:,30: -o {name}")
    assert np.array_equal(read("part.h5"), read("back.h5")[2:9, :, 30:])
    assert np.array_equal(np.load("part.npy"), read("part.h5"))
    cubelet("preview run.h5 -o picture.png")
    with h5py.File("packed.h5") as file:
        flip("packed.h5", file["data"].id.get_chunk_info(0).byte_offset + 40)
    (damage,) = datasets("verify packed.h5", status=1)["/data"]["damage"]
    assert damage["region"] == "0:8,0:16,0:32"


@pytest.mark.parametrize("source", ["c.npy", "f.npy", "run.raw --shape 12x20x34 --type complex128"])
def test_npy_and_raw_files_become_what_h5py_reads_as_complex(source: str) -> None:
    values = waves(dtype="c16")
    np.save("c.npy", values)
    np.save("f.npy", np.asfortranarray(values))
    pathlib.Path("run.raw").write_bytes(values.tobytes())
    round_trip("--lossless", source)
    assert read("back.h5").dtype == values.dtype
    assert np.array_equal(read("back.h5"), values)
