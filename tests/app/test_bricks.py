"""The axes and the shape of bricks: chosen from the data, for a way of reading, or given."""

import h5py
import numpy as np
import pytest
from support import (
    cubelet,
    datasets,
    field,
    needs_plugin,
    read,
    round_trip,
    worst_error,
    write,
)


def brick(values: np.ndarray, options: str, bound: float = 0.1) -> list[int]:
    """Compresses the values, checks what each reader gets back, and returns the brick's shape."""
    write("run.h5", values)
    round_trip(f"--abs {bound} -d data {options}")
    assert worst_error(read("back.h5"), values) <= bound
    assert np.array_equal(read("packed.h5"), read("back.h5"))
    shape: list[int] = datasets("info packed.h5")["/data"]["brick"]
    return shape


def unrelated(count: int, shape: tuple[int, ...], axis: int) -> np.ndarray:
    """Fields that vary slowly along their first axis, and have nothing to do with one another."""
    random = np.random.default_rng(3)
    drift = np.sin(np.linspace(0, 2, shape[0])).reshape(-1, *[1] * (len(shape) - 1))
    cases = [random.normal(0, 20, shape[1:]) + drift for _ in range(count)]
    return np.stack(cases, axis).astype("f4")


def stored_bytes() -> int:
    with h5py.File("packed.h5") as file:
        return int(file["data"].id.get_storage_size())


@needs_plugin
@pytest.mark.parametrize(
    ("shape", "access", "expected"),
    [
        ((6, 5, 40, 70), "maps", [1, 1, 40, 70]),
        ((50, 5, 40, 70), "series", [50, 1, 32, 32]),
        ((300, 20, 40), "series", [300, 16, 16]),
        ((300, 500), "series", [300, 256]),
        ((5000,), "maps", [5000]),
        ((5000,), "series", [5000]),
    ],
)
def test_access_shapes_the_bricks(shape: tuple[int, ...], access: str, expected: list[int]) -> None:
    assert brick(field(shape), f"--access {access}") == expected


@needs_plugin
@pytest.mark.parametrize(
    ("shape", "given", "expected"),
    [
        ((7, 9, 20, 30), "3x4x16x16", [3, 4, 16, 16]),
        ((7, 9, 20, 30), "9x9x9x99", [7, 9, 9, 30]),
        ((7, 9, 20, 30), "4x16x16", [1, 4, 16, 16]),
        ((4, 6, 9, 10, 12), "3x4x8x8", [1, 3, 4, 8, 8]),
        ((4, 6, 9, 10, 12), "3x2x3x8x8", [3, 2, 3, 8, 8]),
        ((20, 30, 12, 3), "8x16x8x3", [8, 16, 8, 3]),
        ((70, 90), "32x64", [32, 64]),
    ],
)
def test_brick_takes_a_length_for_every_axis(
    shape: tuple[int, ...], given: str, expected: list[int]
) -> None:
    found = brick(field(shape), f"--brick {given}")
    assert found == expected


def test_lengths_that_cannot_be_had_are_shortened_with_a_warning() -> None:
    values = field((5, 9, 10, 10, 12))
    write("run.h5", values)
    assert "2x3x2x8x8" in cubelet("compress run.h5 -o packed.h5 --abs 1 --brick 2x4x3x8x8").stderr
    cubelet("decompress packed.h5 -o back.h5")
    assert worst_error(read("back.h5"), values) <= 1


@pytest.mark.usefixtures("volume")
def test_unclear_wishes_are_refused() -> None:
    assert "give 3" in cubelet("compress run.h5 --abs 1 --brick 8x8", status=1).stderr
    assert "boxes, maps or" in cubelet("compress run.h5 --abs 1 --access x", status=2).stderr
    assert "give one" in cubelet("compress run.h5 --abs 1 --access maps --brick 9", status=2).stderr


@needs_plugin
def test_size_does_not_depend_on_which_axis_comes_first() -> None:
    sizes = []
    for axis in (0, 1):
        brick(unrelated(12, (12, 48, 48), axis), "")
        sizes.append(stored_bytes())
    assert max(sizes) < 1.15 * min(sizes)
    brick(unrelated(12, (12, 48, 48), 1), "--brick 1x12x48x48")
    assert max(sizes) < 0.5 * stored_bytes()


@needs_plugin
def test_of_many_axes_the_smooth_ones_share_a_brick() -> None:
    values = np.stack([unrelated(5, (10, 36, 40), 1) * (i + 1) for i in range(4)], 1)
    assert brick(values, "")[0] == 10


@needs_plugin
@pytest.mark.parametrize(
    "shape",
    [(1, 1, 200003), (200003, 1, 1), (1, 13, 20011), (1, 20011, 13), (1, 521, 523), (2, 2, 200003)],
)
def test_thin_shapes_are_folded_into_few_blocks(shape: tuple[int, ...]) -> None:
    brick(field(shape), "")
    blocks = sum(datasets("info packed.h5")["/data"]["blocks_by_mode"].values())
    assert blocks <= np.prod(shape) / 4096
    cubelet("decompress packed.h5 -o part.h5 --region :,:,:1")
    assert np.array_equal(read("part.h5"), read("back.h5")[:, :, :1])


@needs_plugin
@pytest.mark.parametrize("given", ["1x1x4096", "1x7x2048", "1x64x100", "1x70x6144"])
def test_folded_bricks_may_end_early_along_each_axis(given: str) -> None:
    brick(field((2, 96, 7168)), f"--brick {given}")
