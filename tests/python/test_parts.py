"""`decode(region=, coarse=)`."""

import numpy as np
import pytest
from helpers import field

import cubelet

pytestmark = pytest.mark.filterwarnings("ignore::cubelet.CubeletWarning")

SPEEDS = [{}, {"turbo": True}]


def means(values, factor, axes=None):
    """Of the values that are not masked, as doubles; masked where all are."""
    values = np.ma.masked_invalid(values).astype("f8")
    sums, counts = values.filled(0), (~np.ma.getmaskarray(values)).astype(int)
    for axis in range(values.ndim) if axes is None else axes:
        starts = np.arange(0, values.shape[axis], factor)
        sums, counts = (np.add.reduceat(each, starts, axis) for each in (sums, counts))
    return np.ma.MaskedArray(sums / np.maximum(counts, 1), counts == 0)


def random_index(random, length):
    if random.random() < 0.15:
        return int(random.integers(-length, length))
    first, end = sorted(int(place) for place in random.integers(0, length + 1, 2))
    step = int(random.choice([1, 1, 1, 2, 7, 150, -1, -3]))
    return slice(first, end + 1, step) if step > 0 else slice(end, first - length - 1, step)


@pytest.mark.parametrize("speed", SPEEDS)
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((150, 170, 200), "f4"),
        ((200_000,), "f8"),
        ((640, 1024), "i2"),
        ((45, 6, 40, 50), "f4"),
        ((30, 40, 50, 3), "u1"),
        ((3, 5, 9, 20, 40), "f2"),
        ((4, 6, 20, 40), "c8"),
        ((40, 50), "?"),
    ],
)
def test_a_region_is_what_indexing_the_whole_gives(shape, dtype, speed):
    data = cubelet.encode(field(shape, dtype), abs=1, fast=not speed, **speed)
    whole = cubelet.decode(data)
    random = np.random.default_rng(1)
    regions = [tuple(random_index(random, length) for length in shape) for _ in range(25)]
    for region in [*regions, np.s_[...], np.s_[1:], np.s_[..., -1], np.s_[5:5], 0, ()]:
        part = cubelet.decode(data, region=region)
        assert (part.dtype, part.shape) == (whole.dtype, whole[region].shape), region
        assert part.tobytes() == whole[region].tobytes(), region


def test_a_part_goes_into_any_array_of_its_shape():
    data = cubelet.encode(field((40, 50, 60)), abs=0.1)
    region = np.s_[30:10:-2, 7, 5:]
    expected = cubelet.decode(data)[region]
    around = np.zeros((55, 20), "f4")
    for out in (around.T[::2], np.empty((10, 55), ">f4")):
        assert cubelet.decode(data, region=region, out=out) is out
        assert np.array_equal(out, expected)
    assert not around[:, 1::2].any()
    with pytest.raises(cubelet.ArgumentError, match=r"that part is float32 of shape \(10, 55\)"):
        cubelet.decode(data, region=region, out=around)


@pytest.mark.parametrize(
    ("shape", "axes", "factor"),
    [
        ((150, 170, 203), None, 8),
        ((70_001,), None, 2),
        ((301, 500), None, 4),
        ((23, 9, 30, 41), (1, 2, 3), 2),
        ((20, 30, 41, 3), (0, 1, 2), 4),
        ((2, 3, 9, 20, 41), (2, 3, 4), 8),
    ],
)
def test_a_coarse_view_holds_the_means_on_any_number_of_threads(shape, axes, factor):
    data = cubelet.encode(field(shape, "f8"), abs=0.1)
    whole = cubelet.decode(data)
    for region in (np.s_[...], np.s_[1:, ...], np.s_[..., 1:-1:2]):
        view = cubelet.decode(data, region=region, coarse=factor, threads=1)
        expected = means(whole[region], factor, axes)
        assert view.shape == expected.shape
        assert np.allclose(view, expected, rtol=1e-13, atol=0)
        assert np.array_equal(cubelet.decode(data, region=region, coarse=factor, threads=3), view)


@pytest.mark.parametrize("factor", [2, 4, 8])
@pytest.mark.parametrize("region", [np.s_[...], np.s_[64:, 8:, 32:100], np.s_[3:, :, 5:]])
def test_a_coarse_view_of_turbo_bricks_is_near_the_means(region, factor):
    z, y, x = np.indices((150, 170, 203), sparse=True)
    values = (np.sin(z / 40) + np.sin(y / 50) + np.sin(x / 30)).astype("f4")
    view = cubelet.decode(
        cubelet.encode(values, abs=1e-3, turbo=True), region=region, coarse=factor
    )
    expected = means(values[region], factor)
    assert view.shape == expected.shape
    # The values change by up to 0.08 * factor across a box. A block's last boxes are extrapolated.
    assert np.abs(view - expected).max() < 0.02 * factor
    assert np.abs(view - expected).mean() < 0.004 * factor


@pytest.mark.parametrize("speed", SPEEDS)
@pytest.mark.parametrize(
    ("dtype", "missing", "told"),
    [("f4", np.nan, {}), ("f4", -9999, {}), ("f8", 1e20, {"fill": 1e20}), ("i2", 0, {"fill": 0})],
)
def test_missing_values_are_kept_apart(dtype, missing, told, speed):
    values = (field((40, 48, 70)) / 20 + 50).astype(dtype)
    gone = np.zeros(values.shape, bool)
    gone[5:30, 3:41, 13:] = gone[::3, 45, ::2] = True
    values[gone] = missing
    view = cubelet.decode(cubelet.encode(values, abs=0.01, **told, **speed), coarse=4)
    expected = means(np.ma.MaskedArray(values, gone), 4)
    assert np.array_equal(np.isnan(view) | (view == missing), expected.mask)
    assert np.abs(view - expected).max() < (2 if speed else 0.51)


@pytest.mark.parametrize("speed", SPEEDS)
def test_zeros_count_in_the_means_unless_they_are_named(speed):
    values = np.zeros((32, 32, 32), "f4")
    values[::2] = 8
    data = cubelet.encode(values, abs=0.01, **speed)
    assert np.allclose(cubelet.decode(data, coarse=4), 4, atol=0.1)
    assert np.allclose(cubelet.decode(data, coarse=4, fill=0), 8, atol=0.01)


@pytest.mark.parametrize("speed", SPEEDS)
def test_values_that_a_guard_keeps_exact_count_in_the_means(speed):
    saturated = np.minimum(field((40, 48, 70)) * 40, 4095).astype("u2")
    rarely_negative = field((40, 48, 70)) - 10.93
    for values in (saturated, rarely_negative):
        data = cubelet.encode(values, abs=2 if values is saturated else 0.01, **speed)
        error = np.abs(cubelet.decode(data, coarse=8) - means(values, 8))
        special = means((values == 4095) | (values < 0), 8) > 0
        assert special.any()
        assert error[special].max() <= (2.5 if values is saturated else 0.01)


def test_a_mean_is_rounded_and_neither_overflows_nor_becomes_missing():
    def halved(values, dtype, **options):
        data = cubelet.encode(np.array(values, dtype), lossless=True, **options)
        return cubelet.decode(data, coarse=2).tolist()

    assert halved([1, 2, 2, 3, -128, -127, 127], "i1") == [2, 2, -128, 127]
    assert halved([2**64 - 1, 2**64 - 3], "u8") == [2**64 - 2]
    assert halved([1.7e308, 1.7e308], "f8") == [1.7e308]
    assert halved([-2, 2, 0, 6, 0, 0], "i4", fill=0) == [-2, 6, 0]
    assert halved([1 + 2j, 3 + 6j], "c8") == [2 + 4j]


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_a_masked_array_keeps_its_mask(dtype):
    values = np.ma.masked_greater(field((20, 30, 40), dtype), 80)
    data = cubelet.encode(values, lossless=True)
    part = cubelet.decode(data, region=np.s_[3:, 4, ::3])
    assert part.tolist() == values[3:, 4, ::3].tolist()
    view, expected = cubelet.decode(data, coarse=4), means(values, 4)
    assert np.array_equal(view.mask, expected.mask)
    assert np.abs(view - expected).max() <= 0.5


@pytest.mark.parametrize("speed", SPEEDS)
def test_damage_is_reported_where_the_part_lies_and_nowhere_else(speed):
    data = bytearray(cubelet.encode(field((300, 128, 128)), abs=1, fast=not speed, **speed))
    first = cubelet.decode(data, region=np.s_[:8])
    data[-100] ^= 1
    assert np.array_equal(cubelet.decode(data, region=np.s_[:8]), first)
    for options in ({"region": np.s_[-40, 0, 0]}, {"coarse": 8}):
        with pytest.raises(cubelet.DamagedError, match="checksum"):
            cubelet.decode(data, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"coarse": 3}, "coarse=3 is not 2, 4 or 8"),
        ({"coarse": True}, "coarse=True is not"),
        ({"coarse": "8"}, "coarse='8' is not"),
        ({"region": np.s_[:, :, :]}, "3 indices, but the array has 2 axes"),
        ({"region": np.s_[0, 9]}, "index 9 for axis 1, whose length is 9"),
        ({"region": np.s_[::0]}, "step cannot be zero"),
        ({"region": np.s_[0.5:]}, "for axis 0"),
        ({"region": [1, 2]}, "no list of indices"),
        ({"region": "0:4,:"}, "takes slices, integers"),
        ({"region": np.s_[None, :]}, "and not None"),
        ({"region": np.s_[::-1], "coarse": 2}, "no negative step"),
    ],
)
def test_a_bad_part_is_refused_by_name(options, cause):
    with pytest.raises(cubelet.ArgumentError, match=cause):
        cubelet.decode(cubelet.encode(field((8, 9)), abs=1), **options)
