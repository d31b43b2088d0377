"""What the coder keeps beside the bound: zeros, signs, means, labels, valid ranges and extremes.

With CUBELET_REQUIRE_GPU=1 the GPU does the coding.
"""

import os

import h5py
import numpy as np
import pytest
from support import cubelet, datasets, field, read, round_trip, worst_error

DEVICE = "cuda" if os.environ.get("CUBELET_REQUIRE_GPU") == "1" else "cpu"
SHAPE = (34, 40, 45)
BOUNDS = [
    "--abs 2",
    "--abs 2 --fast",
    "--rel 2e-2",
    "--rel 2e-2 --per 0",
    "--pointwise 0.05",
    "--psnr 45",
    "--ratio 10",
]
each_bound = pytest.mark.parametrize("bound", BOUNDS)


def trip(values, options, **attributes):
    """The values that come back, and what compress said of them."""
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("data", data=values).attrs.update(attributes)
    said = round_trip(f"{options} --device {DEVICE}")["/data"]
    cubelet("compare run.h5 packed.h5")
    return read("back.h5"), said


def noise(seed=2):
    return np.random.default_rng(seed).normal(size=SHAPE)


def regions():
    """The number of the nearest of a dozen points."""
    centres = np.random.default_rng(4).random((12, 3, 1, 1, 1)) * 40
    return ((np.indices(SHAPE) - centres) ** 2).sum(1).argmin(0)


def rain(dtype):
    return (np.maximum(field(SHAPE, "f8") + 2 * noise() - 70, 0) ** 2 / 10).astype(dtype)


@each_bound
@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "u1", "i4"])
def test_zeros_stay_zeros_and_nothing_falls_below(dtype, bound):
    values = rain(dtype)
    back, _ = trip(values, bound)
    assert not back[values == 0].any()
    assert back.min() == 0


@each_bound
def test_zeros_among_floats_of_both_signs_stay_zeros(bound):
    values = np.where(np.flip(field(SHAPE), 0) > 90, 0, field(SHAPE) - 60)
    values[5, ::7, ::3] = 0
    back, _ = trip(values, bound)
    assert not back[values == 0].any()


def test_zeros_cost_little_on_rain_and_next_to_nothing_where_they_are_rare():
    rare = field(SHAPE) - 60
    rare[3, 4, 5] = 0
    for values, factor, more_bytes in [(rain("f4"), 1.15, 0), (rare, 1, 100)]:
        _, kept = trip(values, "--rel 1e-3")
        assert "zeros" in datasets("info packed.h5")["/data"]["kept_exact"]
        _, loose = trip(values, "--rel 1e-3 --zeros loose")
        assert kept["stored_bytes"] <= factor * loose["stored_bytes"] + more_bytes


@each_bound
@pytest.mark.parametrize("zeros", ["keep", "loose"])
def test_specks_below_zero_do_not_spread(zeros, bound):
    values = np.exp(field(SHAPE) / 10 + noise() / 10).astype("f4") / 600
    values[::11, 2, 3] = -1e-9
    back, _ = trip(values, f"{bound} --zeros {zeros}")
    assert (back[values >= 0] >= 0).all()


@pytest.mark.parametrize("speed", ["", "--fast"])
@pytest.mark.parametrize(
    ("dtype", "base", "rate", "bound"),
    [
        ("u2", 0, 0.05, 3),
        ("u1", 0, 0.3, 2),
        ("i4", 100, 0.05, 3),
        ("f4", 0, 0.05, 3),
        ("f4", 10, 0.02, 1),
        ("f8", -7, 0.2, 4),
    ],
)
def test_flat_and_sparse_data_keeps_its_mean(dtype, base, rate, bound, speed):
    values = (base + np.random.default_rng(3).poisson(rate, SHAPE)).astype(dtype)
    values[0, 0, 0] = 250
    back, _ = trip(values, f"--abs {bound} {speed}")
    assert abs(back.mean(dtype="f8") - values.mean(dtype="f8")) <= bound / 10


@pytest.mark.parametrize("bound", ["--abs 5", "--abs 5 --fast", "--rel 1e-3", "--pointwise 1e-3"])
@pytest.mark.parametrize("dtype", ["u2", "i4", "u8", "f4", "f8"])
def test_labels_stay_exact(dtype, bound):
    values = (regions() * 1009 % 7001).astype(dtype)
    back, _ = trip(values, bound)
    assert np.array_equal(back, values)


def many_regions():
    """Small cells with ids of 60 bits."""
    cells = np.stack(np.indices(SHAPE) + 3 * np.sin(field(SHAPE) / 9), -1) // 8 @ [64, 8, 1]
    return np.random.default_rng(5).integers(1, 2**60, 999, "u8")[cells.astype(int) + 99]


@pytest.mark.parametrize(
    ("make", "bound"),
    [
        (many_regions, "--rel 1e-2"),
        (many_regions, "--psnr 40"),
        (lambda: np.where(noise() > 2.3, abs(noise(3)), 0).astype("f4"), "--rel 1e-4"),
        (lambda: np.random.default_rng(3).poisson(0.3, SHAPE).astype("u2"), "--pointwise 1e-2"),
        (lambda: np.round(field(SHAPE) + noise(), 1).astype("f4"), "--rel 1e-4 --per 0"),
        (lambda: np.float32([0.1, 0.37, 2.9, 7.3])[(3 * noise()).astype(int) % 4], "--psnr 90"),
    ],
)
def test_a_bound_costs_no_more_than_lossless_on_discrete_data(make, bound):
    _, exact = trip(make(), "--lossless")
    back, said = trip(make(), bound)
    assert said["stored_bytes"] <= exact["stored_bytes"]
    assert np.array_equal(back, make())


@each_bound
@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize(
    "limits", [{"valid_range": [200, 1000]}, {"valid_min": 200}, {"valid_max": 1000}], ids=repr
)
def test_values_outside_the_valid_range_are_exact_and_no_other_leaves_it(limits, dtype, bound):
    values = (10 * (field(SHAPE) + noise())).clip(200, 1000).astype(dtype)
    values[3:9, 10:30], values[20:22], values[25, :9] = 1001, 1200, 199
    attributes = {name: np.array(limit, dtype) for name, limit in limits.items()}
    low, high = limits.get(
        "valid_range", [limits.get("valid_min", 0), limits.get("valid_max", 9999)]
    )
    # With the plateaus exact too, the ratio would be out of reach.
    back, _ = trip(values, bound.replace("10", "10 --bound-only"), **attributes)
    valid = (values >= low) & (values <= high)
    assert np.array_equal(back[~valid], values[~valid])
    assert low <= back[valid].min() and back[valid].max() <= high
    assert worst_error(back, values) > 0


@each_bound
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_an_actual_range_stays_true(dtype, bound):
    values = (field(SHAPE) + noise()).astype(dtype)
    back, _ = trip(values, bound, actual_range=[values.min(), values.max()])
    assert (back.min(), back.max()) == (values.min(), values.max())
    assert worst_error(back, values) > 0
