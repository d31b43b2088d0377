"""What the five rules mend, at every speed, and what they leave alone."""

from typing import Any

import h5py
import numpy as np
import pytest
from numpy.typing import NDArray
from support import cubelet, datasets, read, reports, round_trip, worst_error

Values = NDArray[Any]
SHAPE = (24, 40, 50)
each_speed = pytest.mark.parametrize("speed", ["", "--fast", "--turbo"])


def random(seed: int = 0) -> np.random.Generator:
    return np.random.default_rng(seed)


def smooth(shape: tuple[int, ...] = SHAPE, seed: int = 0) -> Values:
    """A random field of mean 0 and deviation 1."""
    values = random(seed).normal(size=shape)
    for axis in [*range(len(shape))] * 3:
        values = sum(np.roll(values, step, axis) for step in range(-1, 2))
    return np.asarray((values - values.mean()) / values.std(), "f4")


def along(axis: int, scales: Values, values: Values) -> Values:
    return np.asarray(np.moveaxis(np.moveaxis(values, axis, -1) * scales, -1, axis), "f4")


def trip(values: Values, options: str, **attributes: Any) -> tuple[Values, str]:
    """The values that come back, and what the guards say that they did."""
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("data", data=values).attrs.update(attributes)
    said = round_trip(options + " --verify")["/data"]
    if said["action"] == "copied" and "--turbo" in options:  # it lists all marks but one
        return read("back.h5"), ""
    mends = [text for text in said["kept_exact"] if ":" in text] + said["tightened"]
    return read("back.h5"), "; ".join(mends)


def gaps(rate: float) -> Values:
    values = random().poisson(rate, (4, 128, 128)).astype("i4")
    values[:, ::37, ::41] += 900
    values[:, 60:70], values[:, 5::50, 5::50] = -1, -2
    return values


MARKED = {
    "saturated": ((2000 + 1500 * smooth()).clip(50, 4095).astype("u2"), 4095),
    "full": ((0.7 + 0.3 * smooth()).clip(0.01, 1), 1),
    "rarely saturated": ((20000 + 14000 * smooth()).clip(1, 65535).astype("u2"), 65535),
    "code below": (np.where(smooth(seed=1) > 1, np.float32(-99), 100 + 25 * smooth()), -99),
    "code within": (np.where(smooth(seed=1) > 1, np.float32(0.5), smooth()), 0.5),
    "codes beside bytes": (
        np.where(
            smooth(seed=1) > 1, 251 + (smooth() > 0), (180 + 50 * smooth()).clip(0, 250)
        ).astype("u1"),
        251,
    ),
    "code beside a code": (
        np.select(
            [smooth(seed=2) > 2.2, smooth(seed=1) > 1.5],
            [110, 120],
            (60 + 40 * smooth()).clip(1, 100),
        ).astype("u1"),
        110,
    ),
    "full scale of 12 bits": ((1500 + 850 * smooth()).clip(0, 4095).astype("u2"), 4095),
    "zero between signs": (np.where(smooth(seed=1) > 0.5, 0, smooth() ** 3), 0),
    "zero apart": (np.where(smooth() > 0, 0.02 + smooth(), 0), 0),
    "gap in bright frames": (gaps(9), -1),
    "gap in dim frames": (gaps(1.5), -1),
}


@each_speed
@pytest.mark.parametrize("name", MARKED)
def test_a_marked_value_stays_and_no_other_becomes_it(name: str, speed: str) -> None:
    values, mark = MARKED[name]
    back, _ = trip(values, f"--rel 1e-2 {speed}")
    assert np.array_equal(back == mark, values == mark) and (values == mark).any()


@pytest.mark.parametrize("attribute", ["nodata", "_Undetect", "NODATA_value", "CodeMissingValue"])
def test_the_kin_of_fill_value_declare_a_missing_value(attribute: str) -> None:
    values = smooth()
    values[3, 4, 5] = 0.25
    back, _ = trip(values, "--abs 0.1", **{attribute: 0.25})
    assert np.array_equal(back == 0.25, values == 0.25)


def test_a_radar_scan_takes_its_codes_from_the_group_beside_it() -> None:
    values = smooth()
    values[3, 4, 5] = 0.25
    with h5py.File("run.h5", "w") as file:
        file["scan/data"] = values
        file.create_group("scan/what").attrs["undetect"] = 0.25
    round_trip("--abs 0.1")
    assert read("back.h5", "scan/data")[3, 4, 5] == 0.25


@pytest.mark.parametrize("bound", ["--rel 1e-3", "--rel 1e-3 --turbo", "--psnr 65", "--ratio 4"])
@pytest.mark.parametrize(
    "far", [[-9999], [2000, 5e19, -1e9], 1e20 * random().random(700), np.full(30000, 1e20)], ids=len
)
def test_far_values_are_exact_and_set_no_range(far: Any, bound: str) -> None:
    values = smooth()
    values.flat[: len(far)] = far
    values.flat[:40] *= random().uniform(0.9, 1, 40).astype("f4")
    back, said = trip(values, bound)
    assert np.array_equal(back.flat[: len(far)], values.flat[: len(far)])
    assert worst_error(back, values) < 0.06 and "far from the rest" in said


@each_speed
@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize("fill", [9999, -999.9, 1e10])
def test_much_land_blended_into_the_coast_leaves_the_sea_its_range(
    fill: float, is_declared: bool, speed: str
) -> None:
    land = ((smooth(SHAPE[1:], 5) - 0.4) / 0.1).clip(0, 1)
    values = ((35 + smooth()) * (1 - land) + fill * land).astype("f4")
    declared = {"_FillValue": np.float32(fill)} if is_declared else {}
    back, _ = trip(values, f"--rel 1e-3 {speed}", **declared)
    assert 0 < worst_error(back[:, land == 0], values[:, land == 0]) < 0.1


@each_speed
def test_a_total_that_seldom_grows_never_falls(speed: str) -> None:
    rain = random().exponential(1, SHAPE) * (random(1).random(SHAPE) < 0.01)
    back, _ = trip(rain.cumsum(0).astype("f4"), f"--abs 0.05 {speed}")
    assert (np.diff(back, axis=0) >= 0).all()


@pytest.mark.parametrize("hidden_step", [None, 1e-3, 0])
def test_a_smooth_field_keeps_its_order_at_little_cost(hidden_step: float | None) -> None:
    z, y, x = np.indices((40, 70, 80))
    times = np.sqrt((z + 10) ** 2 + (y - 30) ** 2 + (x - 50) ** 2).astype("f4")
    if hidden_step is not None:
        times[32, 11, 13] = times[31, 11, 13] + hidden_step
    back, said = trip(times, "--rel 1e-2")
    assert (np.diff(back, axis=0) >= 0).all() and "order" in said
    assert hidden_step is not None or datasets("info packed.h5")["/data"]["ratio"] > 100


def humidity(shape: tuple[int, ...], axis: int) -> Values:
    return along(axis, np.geomspace(1e-2, 1e-7, shape[axis]), np.exp(0.3 * smooth(shape)))


LEVELS = {
    "first axis": (humidity(SHAPE, 0), 0),
    "last axis": (humidity(SHAPE, 2), 2),
    "within time": (humidity((3, 12, 30, 40), 1), 1),
    "of a mesh": (humidity((1, 20, 3000), 1), 1),
    "of both signs": (along(0, np.geomspace(1, 1e-6, 24), smooth()), 0),
    "of both signs, over 11 decades": (along(0, np.geomspace(1, 1e-11, 24), smooth()), 0),
    "falling ever faster": (
        along(0, 10 ** (-7 * np.linspace(0, 1, 24) ** 2), np.exp(0.3 * smooth())),
        0,
    ),
    "nine variables": (
        along(0, 10.0 ** np.array([-4, 4, 4, 4, 4, -2, -2, -2, -3]), smooth((9, 12, 20, 30))),
        0,
    ),
    "of both signs, last": (along(2, np.geomspace(1, 1e-6, 50), smooth()), 2),
    "species": (along(0, 10 ** random().uniform(-9, 0, 24), smooth()), 0),
    "stacked": (smooth() + np.arange(24, dtype="f4")[:, None, None] * 900, 0),
    "component": (np.stack([1e4 * smooth(), 280 + smooth(seed=1) / 10], -1), 3),
}


@pytest.mark.parametrize("bound", ["--rel 1e-3", "--rel 1e-3 --turbo", "--psnr 60"])
@pytest.mark.parametrize("name", LEVELS)
def test_no_level_is_erased(name: str, bound: str) -> None:
    values, axis = LEVELS[name]
    back, said = trip(values, bound)
    for before, after in zip(np.moveaxis(values, axis, 0), np.moveaxis(back, axis, 0), strict=True):
        assert worst_error(before, after) <= np.ptp(before) / 20
    assert f"along axis {axis}" in said


def test_a_ratio_gives_way_to_levels_that_it_would_erase() -> None:
    values = humidity(SHAPE, 0)
    back, _ = trip(values, "--ratio 30")
    assert worst_error(values[-1], back[-1]) <= np.ptp(values[-1]) / 20


def test_a_bound_wider_than_the_data_gives_way_to_its_range() -> None:
    back, said = trip(smooth() * np.float32(1e-6), "--abs 0.01")
    assert 0 < worst_error(back, smooth() * np.float32(1e-6)) <= 1e-6 * np.ptp(smooth()) / 40
    assert "flatten" in said


def quiet_regions() -> dict[str, Values]:
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in SHAPE), indexing="ij")
    return {
        "plain": smooth(),
        "poles": 30 * y + np.cos(y * np.pi / 2) ** 4 * 40 * smooth(),
        "dry latitudes": np.maximum(smooth(), 0) ** 2 * np.exp(-12 * y * y),
        "ahead of a wave": np.exp(-20 * (z + 1) ** 2) * np.sin(9 * z + 3 * smooth()),
        "noise ahead of a wave": np.exp(-90 * (z + 1) ** 2) * smooth() + 1e-6 * smooth(seed=1),
        "ahead of a wave along x": np.exp(-20 * (x + 1) ** 2) * smooth(),
        "around a blob": 1e-4 * (5 + smooth()) + np.exp(-40 * (x * x + y * y + z * z)),
    }


@pytest.mark.parametrize("name", quiet_regions())
def test_a_quiet_region_is_no_level(name: str) -> None:
    _, said = trip(quiet_regions()[name].astype("f4"), "--rel 1e-3")
    assert "along axis" not in said


def cells() -> Values:
    places = np.indices(SHAPE) + [smooth(seed=seed) for seed in range(3)]
    return np.asarray((places.clip(0) // 4).astype("u4").T @ np.uint32([400, 20, 1])).T + 1


NAMES = {
    "many small objects": cells(),
    "ordered classes": np.digitize(smooth(), np.linspace(-2, 2, 4)).astype("u1") * 10,
    "classes as floats": np.float32([0.1, 0.37, 0.5])[np.digitize(smooth(), [-1, 1])],
    "scattered codes": random().choice(np.uint16([1, 2, 4, 16, 17, 512]), SHAPE),
    "objects apart": (np.indices(SHAPE) % 4 < 3).all(0)
    * np.tensordot([400, 20, 1], np.indices(SHAPE) // 4, 1),
    "small objects that seldom touch": (
        np.indices(SHAPE) % [[[[4]]], [[[4]]], [[[6]]]] < [[[[2]]], [[[2]]], [[[4]]]]
    ).all(0)
    * (
        np.tensordot([400, 20, 1], np.indices(SHAPE) // [[[[4]]], [[[4]]], [[[6]]]], 1)
        + (random().random(SHAPE) < 0.03)
    ),
    "bit flags": random().integers(0, 1024, SHAPE, "u2"),
    "particle ids": random().permutation(48000).reshape(SHAPE),
}


@each_speed
@pytest.mark.parametrize("name", NAMES)
def test_what_looks_like_names_stays_exact(name: str, speed: str) -> None:
    back, said = trip(NAMES[name], f"--rel 0.1 {speed}")
    assert np.array_equal(back, NAMES[name]) and "look like" in said


@pytest.mark.parametrize(
    "values",
    [
        random().poisson(20, SHAPE).astype("u2"),
        (900 + 200 * smooth()).astype("i4"),
        (np.where(smooth() > 0, 40, 20) + random().normal(0, 2, SHAPE)).astype("u1"),
        (120 + 25 * smooth()).astype("u2") * 16,
    ],
    ids=["counts", "field", "two phases", "scaled"],
)
def test_integers_that_look_measured_take_the_bound(values: Values) -> None:
    back, said = trip(values, "--rel 0.05")
    assert worst_error(back, values) > 0 and not said


def test_a_bound_given_by_name_is_taken_by_ids_too() -> None:
    back, _ = trip(NAMES["particle ids"], "-d data=abs:5")
    assert 0 < worst_error(back, NAMES["particle ids"]) <= 5


def test_picking_every_dataset_takes_data_and_leaves_grids_and_ids() -> None:
    floats, integers = smooth((40, 90)), (500 + 90 * smooth((40, 90))).astype("i4")
    exact = dict.fromkeys(
        ["Zone/GridCoordinates/R/ data", "nav_lat", "e3t_0", "XLONG_U", "grid_area", "nodeCoords"],
        floats,
    )
    exact |= dict.fromkeys(
        ["Mesh/mesh/geometry", "x_rho", "XC", "hFacC", "lat2d", "node_x"], floats
    )
    exact |= dict.fromkeys(["DQ", "refScanID", "cellIDs", "labels/0", "tmask", "part"], integers)
    exact["table"] = integers.reshape(-1, 4)
    data = dict.fromkeys(["z", "meshes/B/x", "refractive_index", "ID19/data"], floats)
    data |= dict.fromkeys(["Position 3/data", "grid_rain", "lat_heat", "label_free"], floats)
    data["cells"] = integers
    with h5py.File("run.h5", "w") as file:
        file.update(exact | data)
        file.create_group("mesh").attrs["face_edge_connectivity"] = "part"
    round_trip("--rel 1e-2 -d *")
    changed = {
        name for name in exact | data if (read("run.h5", name) != read("back.h5", name)).any()
    }
    assert changed == set(data)


def test_a_batch_says_how_much_lower_ranks_left_out() -> None:
    for name in ("a.h5", "b.h5"):
        with h5py.File(name, "w") as file:
            file["data"], file["map"] = smooth(), smooth((500, 500))
    done = cubelet("compress a.h5 b.h5 --rel 1e-3")
    assert "MB of values left out for a rank below 3" in done.stdout + done.stderr


@each_speed
@pytest.mark.parametrize(("rate", "dtype"), [(0.001, "u2"), (0.05, "u1"), (0.6, "i4"), (0.1, "f4")])
def test_counts_keep_their_total(rate: float, dtype: str, speed: str) -> None:
    values = random().poisson(rate, SHAPE).astype(dtype)
    values[0, 0, :3] = 9, 30, 70
    back, _ = trip(values, f"--abs 2 {speed}")
    assert back.sum(dtype="f8") == pytest.approx(values.sum(dtype="f8"), rel=0.01)


@each_speed
@pytest.mark.parametrize("shape", [SHAPE, (70, 80, 90)])
def test_skewed_data_keeps_its_mean(shape: tuple[int, ...], speed: str) -> None:
    values = random().exponential(1, shape).astype("f4") ** 4
    back, _ = trip(values, f"--rel 1e-3 {speed}")
    assert abs((back - values).mean(dtype="f8")) <= 1e-4 * np.ptp(values)


@each_speed
@pytest.mark.parametrize("sign", [1, -1])
def test_no_value_takes_or_loses_a_rare_sign(sign: int, speed: str) -> None:
    values = sign * np.where(random().random(SHAPE) < 0.004, -(smooth() ** 2), np.exp(2 * smooth()))
    back, _ = trip(values, f"--rel 1e-3 {speed}")
    assert np.array_equal(sign * back < 0, sign * values < 0)


def test_unsigned_pixels_in_a_signed_type_do_not_wrap_round() -> None:
    pixels = (3000 * np.exp(2 * smooth())).clip(max=60000).astype("u2")
    back, _ = trip(pixels.view("i2"), "--abs 200")
    assert 0 < worst_error(back.view("u2"), pixels) <= 200


def test_bound_only_leaves_all_guards_out() -> None:
    values = humidity(SHAPE, 0)
    back, said = trip(values, "--rel 1e-3 --bound-only", units="degrees_north")
    assert not said and worst_error(values[-1], back[-1]) > np.ptp(values[-1]) / 4


def test_a_large_file_gets_the_same_mends_in_one_pass_as_in_two() -> None:
    values = (0.7 + 0.3 * smooth((64, 64, 64))).clip(0.01, 1)
    values[-1, -1, -1] = -0.001
    options = "--abs 0.01 --fast --brick 32x32x32"
    back, said = trip(values, options)
    again, said_again = trip(values, options + " --memory 8M")
    assert np.array_equal(back, again) and said == said_again and "sign is rare" in said


def test_the_report_and_info_say_what_was_mended_and_nothing_warns() -> None:
    trip(np.where(smooth(seed=1) > 1.5, 0, humidity(SHAPE, 0)), "--rel 1e-3")
    for command in ("compress run.h5 -f -o packed.h5 --rel 1e-3", "info packed.h5"):
        done = cubelet(command)
        assert "of 24 indices along axis 0: each has a bound from its own range" in done.stdout
        assert not done.stderr


def test_compare_counts_values_that_became_zero_or_marked() -> None:
    values = smooth()
    with h5py.File("run.h5", "w") as file, h5py.File("other.h5", "w") as other:
        file.create_dataset("data", data=values).attrs["_FillValue"] = np.float32(9)
        other["data"] = np.select([abs(values) < 0.1, values > 2], np.float32([0, 9]), values)
    found = datasets("compare run.h5 other.h5")["/data"]
    assert found["became_zero"] == (abs(values) < 0.1).sum()
    assert found["became_marked"] == (values > 2).sum()


def test_advice_is_pointwise_for_values_that_span_decades_and_is_saved_as_a_policy() -> None:
    with h5py.File("run.h5", "w") as file:
        file['a "table"'], file["heat"], file["ids"] = 10 ** (4 * smooth()), smooth(), cells()
    (report,) = reports("advise run.h5 -o advice.toml")
    assert "pointwise:" in report["command"]
    found = round_trip("--policy advice.toml")
    assert [one["bound"]["kind"] for one in found.values()] == ["pointwise", "abs", "lossless"]
    assert abs(read("back.h5", 'a "table"') / 10 ** (4 * smooth()) - 1).max() < 1.1e-3


def test_advice_for_counts_stays_below_their_noise_beside_a_bright_peak() -> None:
    peak = 1e6 * np.exp(-((np.indices(SHAPE) - 12) ** 2).sum(0) / 2)
    with h5py.File("run.h5", "w") as file:
        file["data"] = (random().poisson(20, SHAPE) + peak).astype("i4")
    assert reports("advise run.h5")[0]["command"].endswith("--abs 4")
