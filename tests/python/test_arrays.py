"""encode and decode."""

import multiprocessing
import sys
import threading

import numpy as np
import pytest
from helpers import field, shell, worst_error

import cubelet

SHAPE = (20, 33, 40)


@pytest.mark.parametrize("dtype", "i1 u1 i2 >u2 i4 u4 i8 u8 f2 f4 >f4 f8".split())
def test_every_type_keeps_its_bound(dtype):
    values = field(SHAPE, dtype)
    back = cubelet.decode(cubelet.encode(values, abs=2))
    assert back.dtype == values.dtype.newbyteorder("=")
    assert 0 < worst_error(values, back) <= 2
    assert np.array_equal(cubelet.decode(cubelet.encode(values, lossless=True)), values)


@pytest.mark.parametrize(
    "shape", [(), (0,), (3, 0, 2), (1,), (5000,), (50, 60), (3, 9, 10, 11), (2, 3, 1, 4, 9, 10)]
)
def test_every_rank_comes_back(shape):
    values = field(shape)
    assert worst_error(values, cubelet.decode(cubelet.encode(values, abs=0.1))) <= 0.1


@pytest.mark.parametrize("shape", [SHAPE, (4, 3, 5, 9, 10)])
def test_strides_do_not_change_the_bytes(shape):
    values = field(shape)
    records = np.zeros(shape, "u1, f4")
    records["f1"] = values
    views = [values.T, values[::-1, ::2], records["f1"], np.broadcast_to(values[0], shape)]
    for view in views:
        data = cubelet.encode(view, rel=1e-3)
        assert data == cubelet.encode(view.copy(), rel=1e-3)
    data = cubelet.encode(values, rel=1e-3)
    for out in (np.empty(shape, "f4", "F"), np.empty(shape, ">f4"), records["f1"]):
        assert cubelet.decode(data, out=out) is out
        assert np.array_equal(out, cubelet.decode(data))


def test_each_kind_of_bound_holds():
    values = field((40, 50, 60), "f8")
    span = np.ptp(values)

    def error(**bound):
        return np.abs(cubelet.decode(cubelet.encode(values, **bound)) - values)

    assert error(rel=1e-3).max() <= 1e-3 * span
    assert (error(pointwise=1e-3) <= 1e-3 * values).all()
    assert 20 * np.log10(span / np.sqrt(np.mean(error(psnr=70) ** 2))) >= 70
    assert values.nbytes / len(cubelet.encode(values, ratio=20)) == pytest.approx(20, rel=0.06)


def test_complex_numbers_and_booleans_come_back():
    values = field(SHAPE) + 1j * field(SHAPE, seed=2)
    back = cubelet.decode(cubelet.encode(values, abs=0.1))
    assert back.dtype == np.complex64
    assert 0 < worst_error(values.view("f4"), back.view("f4")) <= 0.1
    flags = cubelet.decode(cubelet.encode(values.real > 60, abs=5))
    assert flags.dtype == bool
    assert np.array_equal(flags, values.real > 60)


@pytest.mark.parametrize("dtype", ["f2", "f4", "i2", "u8"])
@pytest.mark.parametrize("fill_value", [None, 0, 99])
def test_a_mask_is_exact_and_what_it_hides_does_not_count(dtype, fill_value):
    values = field(SHAPE, dtype)
    values[:, :5] = 30000
    masked = np.ma.array(values, mask=values == 30000, fill_value=fill_value)
    back = cubelet.decode(cubelet.encode(masked, rel=0.02))
    assert np.array_equal(back.mask, masked.mask)
    assert fill_value is None or back.fill_value == fill_value
    assert worst_error(masked.compressed(), back.compressed()) <= 0.02 * np.ptp(values[:, 5:])


def test_masks_in_a_list_are_kept_and_so_is_the_masked_constant():
    plain = field(SHAPE)[0]
    masked = np.ma.masked_greater(plain, 60)
    back = cubelet.decode(cubelet.encode([plain, masked], abs=0.1))
    assert np.array_equal(back.mask, [np.zeros_like(masked.mask), masked.mask])
    assert cubelet.decode(cubelet.encode(np.ma.masked, abs=1)).mask


def test_missing_values_are_exact_whether_declared_or_found():
    values = field(SHAPE)
    values[0], values[1] = np.nan, -9999
    declared = cubelet.encode(values, rel=1e-3, fill=-9999)
    with pytest.warns(cubelet.CubeletWarning, match="-9999"):
        assert cubelet.encode(values, rel=1e-3) == declared
    back = cubelet.decode(declared)
    assert np.array_equal(back[:2], values[:2], equal_nan=True)
    assert worst_error(back[2:], values[2:]) <= 0.1


def test_bytes_can_go_to_the_callers_buffer():
    values = field(SHAPE)
    room = np.empty(cubelet.max_encoded_size(SHAPE, "f4"), np.uint8)
    filled = cubelet.encode(values, abs=0.1, out=room)
    assert np.shares_memory(filled, room)
    assert filled.tobytes() == cubelet.encode(values, abs=0.1)
    assert worst_error(cubelet.decode(filled), values) <= 0.1
    with pytest.raises(cubelet.ArgumentError, match="buffer|room"):
        cubelet.encode(values, abs=0.1, out=room[:100])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "no bound"),
        ({"abs": 1, "rel": 0.1}, "abs and rel"),
        ({"abs": -1}, "0 or more"),
        ({"rel": 5}, "below 1"),
        ({"abs": 1, "device": "tpu"}, "tpu"),
        ({"abs": 1, "zeros": "no"}, "loose"),
        ({"ratio": 1e9}, "out of reach"),
    ],
)
def test_wrong_options_are_named(options, cause):
    with pytest.raises(cubelet.ArgumentError, match=cause):
        cubelet.encode(field(SHAPE), **options)


def test_wrong_arrays_are_named():
    with pytest.raises(TypeError, match="datetime64"):
        cubelet.encode(np.zeros(3, "M8[s]"), abs=1)
    data = cubelet.encode(field(SHAPE), abs=1)
    with pytest.raises(cubelet.ArgumentError, match=r"float64 .* hold float32"):
        cubelet.decode(data, out=np.empty(SHAPE))
    with pytest.raises(cubelet.ArgumentError, match="read-only"):
        cubelet.decode(data, out=np.broadcast_to(np.float32(0), SHAPE))
    if cubelet.gpu_count() == 0:
        with pytest.raises(cubelet.DeviceError):
            cubelet.decode(data, device="cuda")


def test_every_cut_and_flipped_bit_is_damage():
    data = cubelet.encode(np.ma.masked_greater(field((4, 5, 6)), 100), abs=1)
    for place in range(len(data)):
        for bad in (data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]):
            with pytest.raises(cubelet.DamagedError):
                cubelet.decode(bad)


def test_other_threads_run_meanwhile():
    values = field((100, 128, 128))
    cubelet.encode(values[:1], abs=0.01)
    done = threading.Event()
    worker = threading.Thread(target=lambda: (cubelet.encode(values, abs=0.01), done.set()))
    interval = sys.getswitchinterval()
    # No thread is now made to yield, so this one runs only where the other lets go.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        turns = 0
        while not done.wait(0.0005):
            turns += 1
    finally:
        sys.setswitchinterval(interval)
    assert turns >= 5


def round_trip_error(seed):
    values = field((40, 256, 256), seed=seed)
    return worst_error(values, cubelet.decode(cubelet.encode(values, abs=0.1, device="cpu")))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_go_on():
    expected = round_trip_error(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(round_trip_error, [1]).get(120) == expected


def test_the_package_is_typed():
    with open("use.py", "w") as file:
        file.write("import cubelet\nsize: str = cubelet.encode([1.0], abs=1)\n")
    assert 'expression has type "bytes"' in shell("mypy --cache-dir /dev/null use.py || true")
