"""SEG-Y. Files are put together here, so that every byte is known."""

import pathlib
import struct

import numpy as np
import pytest
import segyio
from samples import Values, contents, patch, refusal, trip
from support import cubelet, datasets, field, worst_error


def write_traces(samples: Values, code: int, keys: Values, texts: int = 0) -> None:
    """`keys` are each trace's inline and crossline. The samples' byte order is the file's."""
    order = "<" if samples.dtype.isnative and samples.itemsize > 1 else ">"
    head = bytearray("C 1".ljust(3200).encode("cp500") + bytes(400) + b" " * 3200 * texts)
    struct.pack_into(order + "HxxHxxH", head, 3216, 4000, samples.shape[1], code)
    struct.pack_into(order + "H", head, 3504, texts)
    for number, (trace, key) in enumerate(zip(samples, keys, strict=True)):
        header = bytearray(240)
        struct.pack_into(order + "i", header, 0, number)
        struct.pack_into(order + "H", header, 114, len(trace))
        struct.pack_into(order + "4i", header, 180, *(key * 1250 + 600000), *key)
        head += header + trace.tobytes()
    pathlib.Path("run.sgy").write_bytes(head)


def grid(lines: int, places: int) -> Values:
    return np.indices((lines, places)).reshape(2, -1).T + 100


def split(path: str, length: int) -> tuple[bytes, Values]:
    """The headers, and the exact values of IBM samples."""
    rows = np.frombuffer(contents(path), ">u4", offset=3600).reshape(-1, 60 + length)
    words = rows[:, 60:].astype("i8")
    values = (1 - 2 * (words >> 31)) * (words & 0xFFFFFF) * 16.0 ** ((words >> 24 & 127) - 70)
    return contents(path)[:3600] + rows[:, :60].tobytes(), values


def ibm_words(values: Values) -> Values:
    power = np.floor(np.log2(abs(values)) / 4).astype("i8") + 1
    fraction = (abs(values) / 16.0**power * 2**24).astype("i8")
    return ((values < 0) * 2**31 + (power + 64 << 24) + fraction).astype(">u4")


@pytest.mark.parametrize("bound", [1e-2, 3e-5, 1.2e-5])
def test_the_bound_holds_after_rounding_to_ibm(bound: float) -> None:
    # Just above 16, IBM's floats are 1.5e-5 apart.
    write_traces(ibm_words(16 + field((360, 50), "f8") / 200), 1, grid(12, 30))
    (old_headers, old), (new_headers, new) = (
        split(path, 50) for path in ("run.sgy", trip("run.sgy", f"--abs {bound}"))
    )
    assert new_headers == old_headers and worst_error(old, new) <= bound
    assert bound < 1e-3 or worst_error(old, new) > 0


def test_ibm_words_that_no_float_equals_come_back() -> None:
    words = ibm_words(field((360, 50), "f8") - 60)
    words[5, :7] = [
        0x40000000,
        0x80000000,
        0x42012345,
        0x7FFFFFFF,
        0xF0123456,
        0x01123456,
        0x21100001,
    ]
    write_traces(words, 1, grid(12, 30))
    assert contents(trip("run.sgy", "--lossless")) == contents("run.sgy")
    old, new = (split(path, 50)[1] for path in ("run.sgy", trip("run.sgy", "--pointwise 1e-3")))
    assert (abs(new - old) <= 1e-3 * abs(old)).all() and not np.array_equal(old, new)


@pytest.mark.parametrize("options", ["--abs 1", "--abs 1 --bound-only", "-d /data=abs:1"])
def test_ieee_floats_that_claim_to_be_ibm_stay_exact(options: str) -> None:
    write_traces(field((360, 50), ">f4"), 1, grid(12, 30))
    assert contents(trip("run.sgy", options)) == contents("run.sgy")


@pytest.mark.parametrize(
    "dtype, code", [(">i2", 3), ("<i4", 2), ("<f4", 5), (">f8", 6), ("u1", 16)]
)
def test_each_kind_of_sample_is_read_after_extended_texts(dtype: str, code: int) -> None:
    values = field((360, 50), dtype)
    write_traces(values, code, grid(12, 30), texts=2)
    assert contents(trip("run.sgy", "--lossless")) == contents("run.sgy")
    cubelet("decompress packed.h5 -o back.npy")
    assert np.array_equal(np.load("back.npy"), values.reshape(12, 30, 50))


@pytest.mark.parametrize(
    "keys, shape",
    [
        (grid(12, 30)[:, ::-1], [12, 30, 50]),
        (grid(12, 10).repeat(3, axis=0), [12, 10, 3, 50]),
        (np.delete(grid(19, 19), 40, axis=0), [360, 50]),
        (np.zeros((360, 2), int), [360, 50]),
    ],
)
def test_regular_lines_make_a_volume(keys: Values, shape: list[int]) -> None:
    values = field((360, 50), ">f4")
    write_traces(values, 5, keys)
    said = datasets("compress run.sgy --abs 0.1 -o packed.h5")["/data"]
    assert (said["shape"], said["action"]) == (shape, "compressed")
    assert len(contents("packed.h5")) - said["stored_bytes"] < 360 * 240 / 15
    cubelet("decompress packed.h5 -o back.sgy")
    with segyio.open("back.sgy", ignore_geometry=True) as file:
        assert worst_error(file.trace.raw[:], values) <= 0.1


def test_traces_of_several_lengths_are_refused() -> None:
    write_traces(field((360, 50), ">f4"), 5, grid(12, 30))
    patch("run.sgy", 3600 + 440 * 9 + 114, struct.pack(">H", 160))
    assert "number 10 has 160" in refusal("run.sgy")


@pytest.mark.parametrize("speed", ["", "--turbo"])
def test_the_bound_holds_down_to_the_least_floats(speed: str) -> None:
    write_traces(ibm_words(field((360, 50), "f8") * np.logspace(-48, -30, 50)), 1, grid(12, 30))
    restored = trip("run.sgy", "--pointwise 1e-2 " + speed)
    old, new = (split(path, 50)[1] for path in ("run.sgy", restored))
    assert (abs(new - old) <= 1e-2 * abs(old)).all() and not np.array_equal(old, new)
    cubelet("compare", "run.sgy", restored)
    assert contents(trip("run.sgy", "--lossless")) == contents("run.sgy")


def test_a_count_that_would_take_two_traces_for_one_is_refused() -> None:
    write_traces(field((360, 50), ">f4"), 5, grid(12, 30))
    patch("run.sgy", 3220, struct.pack(">H", 2 * 50 + 60))
    assert "traces of 160 samples, but the traces have 50" in refusal("run.sgy")


def test_blanks_may_fill_what_revision_0_left_free() -> None:
    write_traces(field((360, 50), ">f4"), 5, grid(12, 30))
    patch("run.sgy", 3260, b"\x40" * 340)
    assert contents(trip("run.sgy", "--lossless")) == contents("run.sgy")
