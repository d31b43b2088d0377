"""What attributes and patterns of values say, and a bound alone would not keep."""

import json
import os
from typing import Any

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from numpy.typing import NDArray
from support import cubelet, datasets, field, read, reports, round_trip, worst_error

Values = NDArray[Any]
SHAPE = (20, 33, 40)
LOSSY_BOUNDS = ["--abs 0.5", "--rel 1e-2", "--pointwise 1e-2", "--psnr 50", "--ratio 10"]


def save(values: Values, **attributes: Any) -> Values:
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("data", data=values).attrs.update(attributes)
    return values


def restored(options: str) -> Values:
    """After a round trip that `compare` accepts."""
    round_trip(options)
    cubelet("compare run.h5 packed.h5")
    return np.asarray(read("back.h5"))


def warnings(options: str, source: str = "run.h5") -> list[str]:
    (report,) = reports(f"compress {source} -f -o packed.h5 {options}")
    return list(report["warnings"])


def kept_exact(name: str = "/data") -> list[str]:
    return list(datasets("info packed.h5")[name]["kept_exact"])


def patches(shape: tuple[int, ...] = SHAPE) -> Values:
    """True in about a fifth of the places."""
    return np.asarray(np.flip(field(shape), -1) > 100)


def span(values: Values) -> float:
    return float(values.max()) - float(values.min())


def loss_attribute(path: str) -> Any:
    with h5py.File(path) as file:
        text = file["data"].attrs.get("cubelet_loss")
    return text and json.loads(text)


@pytest.mark.parametrize("bound", LOSSY_BOUNDS)
def test_ordinary_data_draws_no_warning(bound: str) -> None:
    save(field(SHAPE))
    assert [text for text in warnings(bound) if "is the nearest" not in text] == []


@pytest.mark.parametrize(
    ("dtype", "codes"),
    [
        ("f4", [-9999.9]),
        (">f8", [-28888, -29999, 1e36]),
        ("f2", [65504]),
        ("u1", [255]),
        ("i2", [-32768, 32767]),
        ("u8", [2**64 - 1]),
        ("i4", [*range(-9999, -9993), *range(9994, 10000)]),
    ],
)
def test_undeclared_sentinels_are_exact_named_and_outside_the_range(
    dtype: str, codes: list[float]
) -> None:
    values, gone = field(SHAPE, dtype), patches()
    values[gone] = np.resize(np.array(codes, dtype), gone.sum())
    save(values)
    back = restored("--rel 0.03")
    assert np.array_equal(back[gone], values[gone])
    assert worst_error(values[~gone], back[~gone]) <= 0.03 * span(values[~gone])
    (warning,) = warnings("--rel 0.03")
    assert all(str(code) in warning for code in codes)
    assert any("sentinel" in what for what in kept_exact())


@pytest.mark.parametrize("bound", LOSSY_BOUNDS)
def test_an_undeclared_sentinel_gives_what_a_declared_one_does(bound: str) -> None:
    save(np.where(patches(), np.float32(1e36), field(SHAPE)))
    assert np.array_equal(restored(bound), restored(bound + " --fill 1e36"))


@pytest.mark.parametrize("bound", ["--rel 1e-3", "--abs 0.1"])
def test_classes_with_a_sentinel_cost_no_more_than_without_a_bound(bound: str) -> None:
    values = save(np.random.default_rng(1).choice(np.float32([0, 1, 2.5, -9999]), SHAPE))
    exact = round_trip("--lossless")["/data"]["stored_bytes"]
    assert np.array_equal(restored(bound), values)
    assert datasets("info packed.h5")["/data"]["stored_bytes"] <= exact


def test_a_sentinel_that_comes_after_bricks_were_written_is_found() -> None:
    values = field((96, 128, 128))
    values[-1, -1, -2:] = -9999
    save(values)
    options = "--abs 0.5 --fast --memory 8M --brick 32x32x32"
    back = restored(options)
    assert "-9999" in warnings(options)[0]
    assert np.array_equal(back, restored(options + " --fill -9999"))


@pytest.mark.parametrize("peaks", [[1000], [374.00473, 374.00473, 374.00476, 374.00476]])
def test_a_lone_peak_is_data_and_so_are_peaks_that_differ_by_rounding(peaks: list[float]) -> None:
    values = field(SHAPE)
    values[3, 4, : len(peaks)] = peaks
    save(values)
    assert warnings("--rel 1e-3") == []
    assert datasets("info packed.h5")["/data"]["error_limit"] == pytest.approx(span(values) / 1000)


@pytest.mark.parametrize(
    "declared",
    ["50.5", np.bytes_(b" +50.5f "), "-999, 50.5", "5.05D1", np.array([b"7", b"50.5"])],
    ids=repr,
)
def test_a_missing_value_may_be_text(declared: Any) -> None:
    values = save(np.where(patches(), np.float32(50.5), field(SHAPE)), missing_value=declared)
    assert np.array_equal(restored("--abs 1") == 50.5, values == 50.5)


@pytest.mark.parametrize(
    ("holder", "attribute", "text"),
    [
        ("data", "cell_measures", "area: other volume: aux"),
        ("data", "cell_measures", "volume:/aux"),
        ("other", "formula_terms", "a: other b: aux"),
        ("data", "grid_mapping", "crs: aux other"),
        ("data", "coordinates", "other aux"),
        ("aux", "units", "degreesN"),
        ("aux", "units", "degree_E"),
        ("aux", "units", "seconds since 1970-01-01"),
        ("aux", "units", "ms from 1970-01-01"),
        ("aux", "units", "hr after 2000-1-1"),
        ("aux", "units", "day as %Y%m%d.%f"),
        ("aux", "cf_role", "profile_id"),
        ("data", "coordinate_interpolation", "aux: other"),
        ("aux", "standard_name", "air_temperature status_flag"),
    ],
)
def test_grids_times_and_flags_stay_exact(holder: str, attribute: str, text: str) -> None:
    save(field(SHAPE))
    with h5py.File("run.h5", "a") as file:
        file["aux"], file["other"] = np.round(field(SHAPE)), [1.0]
        file[holder].attrs[attribute] = text
    said = round_trip("--rel 0.05")
    assert said["/aux"]["bound"]["kind"] == "lossless" and said["/data"]["bound"]["kind"] == "rel"
    assert np.array_equal(read("run.h5", "aux"), read("back.h5", "aux"))
    assert kept_exact("/aux")[0].startswith("all values: ")


def test_of_the_ancillary_variables_only_flags_stay_exact() -> None:
    save(field(SHAPE), ancillary_variables="error origin")
    with h5py.File("run.h5", "a") as file:
        file["error"], file["origin"] = field(SHAPE), field(SHAPE, "i2")
        file["_nc4_non_coord_z"] = np.round(field(SHAPE))
    kinds = {name: one["bound"]["kind"] for name, one in round_trip("--rel 0.05").items()}
    assert [name for name in kinds if kinds[name] == "rel"] == ["/data", "/error"]


def levels(shape: tuple[int, ...], axis: int) -> Values:
    """Each index along the axis is smaller than the one before, by a million in all."""
    scales = np.logspace(0, -6, shape[axis], dtype="f4")
    return np.asarray(np.moveaxis(np.moveaxis(field(shape), axis, -1) * scales, -1, axis))


LEVEL_AXES = [(SHAPE, 0), (SHAPE, -1), ((3, 12, 33, 40), 1), ((*SHAPE, 3), -1)]


@pytest.mark.parametrize(("shape", "axis"), LEVEL_AXES)
def test_per_gives_each_index_its_own_range(shape: tuple[int, ...], axis: int) -> None:
    values = np.moveaxis(save(levels(shape, axis)), axis, 0)
    back = np.moveaxis(restored(f"--rel 1e-2 --per {axis}"), axis, 0)
    for before, after in zip(values, back, strict=True):
        assert worst_error(before, after) <= 1e-2 * span(before)
    back = np.moveaxis(restored(f"--psnr 50 --per {axis}"), axis, 0)
    for before, after in zip(values, back, strict=True):
        assert np.sqrt(np.mean((before.astype("f8") - after) ** 2)) <= 10**-2.5 * span(before)


def test_levels_are_kept_beside_a_mask_or_per_along_another_axis() -> None:
    values = levels((3, 20, 33, 40), 1)
    values[:, :14, :3] = np.nan
    save(values)
    for options in ("--rel 1e-3", "--rel 1e-3 --per 0"):
        assert worst_error(values[:, -1], restored(options)[:, -1]) < span(values[:, -1]) / 100


def test_both_parts_of_a_complex_fill_value_are_kept() -> None:
    values = np.where(patches(), 50.5 + 60.5j, field(SHAPE) * (1 + 1j)).astype("c8")
    save(values, _FillValue=np.array(50.5 + 60.5j, ">c8"))
    assert np.array_equal(restored("--abs 0.5") == 50.5 + 60.5j, patches())


def test_a_float_valid_range_that_can_only_be_in_stored_units_is_taken_so() -> None:
    values = np.where(patches(), 10003, (field(SHAPE) * 100).clip(0, 10000)).astype("i2")
    save(values, scale_factor=1e-4, valid_range=np.array([0, 10000], "f4"))
    assert np.array_equal(restored("--rel 1e-2") > 10000, patches())


def test_compare_holds_each_index_to_its_own_range() -> None:
    values = save(levels(SHAPE, 0))
    round_trip("--rel 1e-2 --per 0")
    values[-1] = np.flip(values[-1])
    save(values)
    assert "index 19 of axis 0" in cubelet("compare run.h5 packed.h5", status=1).stderr


def test_wrong_uses_of_per_and_zeros_are_explained() -> None:
    save(field(SHAPE))
    assert "3 axes" in cubelet("compress run.h5 --rel 1e-3 --per 3", status=1).stderr
    assert "--rel" in cubelet("compress run.h5 --abs 1 --per 0", status=2).stderr
    assert "axis" in cubelet("compress run.h5 --rel 1e-3 --per z", status=2).stderr
    assert "loose" in cubelet("compress run.h5 --rel 1e-3 --zeros no", status=2).stderr


def save_packed(stored: Values, scale: Any, offset: Any) -> None:
    with netCDF4.Dataset("run.h5", "w") as file:
        axes = [file.createDimension(name, n).name for name, n in zip("zyx", SHAPE, strict=True)]
        data = file.createVariable("data", stored.dtype, axes)
        data[:] = stored
        data.scale_factor, data.add_offset = scale, offset


def unpacked(path: str) -> list[Values]:
    with netCDF4.Dataset(path) as file:
        by_netcdf = np.asarray(file["data"][:])
    with xarray.open_dataset(path, engine="netcdf4") as file:
        return [by_netcdf, file["data"].values]


@pytest.mark.parametrize("attribute_type", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", ["i2", "i4"])
def test_a_bound_holds_as_readers_unpack(dtype: str, attribute_type: Any) -> None:
    save_packed((field(SHAPE) * 200).astype(dtype), attribute_type(0.01), attribute_type(273.15))
    round_trip("--abs 0.05")
    for before, after in zip(unpacked("run.h5"), unpacked("back.h5"), strict=True):
        assert 0.03 < worst_error(before, after) <= 0.05


def test_the_stored_value_that_unpacks_to_zero_is_kept() -> None:
    stored = (np.maximum(field(SHAPE) - 70, 0) ** 2 * 30 - 32766).astype("i2")
    save_packed(stored, 3.7e-7, 32766 * 3.7e-7)
    assert np.array_equal(restored("--rel 1e-2") == -32766, stored == -32766)
    assert "zeros" in kept_exact()


@pytest.mark.parametrize(
    "mark", ["_QuantizeBitRoundNumberOfSignificantBits", "quantization", "least_significant_digit"]
)
def test_a_stated_precision_stays_true(mark: str) -> None:
    values = save(np.round(field(SHAPE), 1), **{mark: 1})
    assert np.array_equal(restored("--abs 0.1"), values) and mark in kept_exact()[0]
    assert np.array_equal(restored("-d data=abs:0.1"), values)


def test_loss_is_recorded_and_a_later_trip_spends_only_what_is_left() -> None:
    original = save(field(SHAPE))
    round_trip("--abs 0.25")
    assert loss_attribute("back.h5")["error_limit"] == 0.25
    for bound, total in [
        ("--abs 0.75", 0.75),
        ("--lossless", 0.75),
        ("--abs 0.5", 0.75),
        ("--abs 0.125 --bound-only", 0.875),
    ]:
        assert warnings(bound, "back.h5") == []
        assert datasets("info packed.h5")["/data"]["total_error_limit"] == total
        cubelet("decompress packed.h5 -f -o back.h5")
        assert loss_attribute("back.h5")["error_limit"] == total
        assert worst_error(original, read("back.h5")) <= total
    cubelet("decompress packed.h5 -f -o part.h5 --region 0:4,:,:")
    assert loss_attribute("part.h5")["error_limit"] == 0.875
    cubelet("decompress packed.h5 -f -o back.h5 --no-record")
    assert loss_attribute("back.h5") is None


@pytest.mark.parametrize("source", ["back.h5", "packed.h5"])
def test_a_record_of_loss_says_nothing_once_the_values_have_changed(source: str) -> None:
    save(field(SHAPE))
    round_trip("--abs 0.25")
    with h5py.File(source) as file:
        attributes = dict(file["data"].attrs)
    values = read("back.h5")
    save(values.T, **attributes)
    assert round_trip("--abs 0.5")["/data"]["total_error_limit"] == 0.5
    save(values * 87, **attributes)
    said = round_trip("--abs 0.25")["/data"]
    assert "total_error_limit" not in said and said["error_limit"] == 0.25
    cubelet("compare --strict run.h5 back.h5")


def test_a_record_of_loss_holds_for_unwritten_chunks_and_for_a_region() -> None:
    with h5py.File("run.h5", "w") as file:
        data = file.create_dataset("data", (64, 64, 64), ">f8", chunks=(32, 32, 32), fillvalue=-1)
        data[:20, :33, :40] = field(SHAPE)
    round_trip("--abs 0.25 --brick 32x32x32")
    cubelet("decompress packed.h5 -o part.h5 --region 2:19,:30,::2")
    for source in ("back.h5", "part.h5"):
        assert datasets(f"compress {source} --abs 0.5")["/data"]["total_error_limit"] == 0.5


def test_a_restored_npy_file_keeps_its_loss_beside_it() -> None:
    original = save(field(SHAPE))
    round_trip("--abs 0.25")
    cubelet("decompress packed.h5 -o back.npy")
    try:
        os.setxattr("run.h5", "user.trial", b"")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    assert round_trip("--abs 0.25", "back.npy")["/data"]["total_error_limit"] == 0.25
    assert worst_error(original, read("back.h5")) <= 0.25
    np.save("back.npy", original)
    assert "total_error_limit" not in round_trip("--abs 0.25", "back.npy")["/data"]


def test_an_absolute_bound_counts_an_earlier_pointwise_loss() -> None:
    original = save(field(SHAPE))
    round_trip("--pointwise 0.01")
    total = round_trip("--abs 1.5", "back.h5")["/data"]["total_error_limit"]
    assert worst_error(original, read("back.h5")) <= total <= 1.5


@pytest.mark.parametrize("bound", ["--lossless", "--abs 0.5"])
def test_no_loss_leaves_no_attribute(bound: str) -> None:
    values = save(field(SHAPE, "i2"))
    assert np.array_equal(restored(bound), values) and loss_attribute("back.h5") is None


def test_values_with_an_unreadable_record_of_loss_stay_exact() -> None:
    values = save(field(SHAPE), cubelet_loss="some")
    assert np.array_equal(restored("--abs 0.1"), values) and "cannot be read" in kept_exact()[0]


def test_compare_reports_the_mean_error_and_changed_zeros() -> None:
    values = save(np.maximum(field(SHAPE) - 70, 0))
    other = values + np.float32(0.25) * patches()
    with h5py.File("other.h5", "w") as file:
        file["data"] = other
    found = datasets("compare run.h5 other.h5")["/data"]
    assert found["mean_error"] == pytest.approx(np.mean(other.astype("f8") - values))
    assert found["zeros_changed"] == np.count_nonzero(other[values == 0]) > 0
