"""Bounds, types and fill values, in the terms of the native module."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from .errors import ArgumentError

# In the order of the library's numbers.
TYPES = [np.dtype(code) for code in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()]
MOST_FILLS = 8
_TEXTS = (str, bytes)

Fill = float | Sequence[float] | None


def one_bound(lossless: bool, **bounds: float | None) -> tuple[str, float]:
    """The kind and the value of the one bound that is given. `_native.Bound` judges the value."""
    given = [(kind, value) for kind, value in bounds.items() if value is not None]
    if lossless:
        given.append(("lossless", 0))
    if len(given) != 1:
        choices = ", ".join(f"{kind}=" for kind in bounds)
        wrong = f"{' and '.join(dict(given))} are given" if given else "no bound is given"
        raise ArgumentError(f"{wrong}; use one of {choices} or lossless=True")
    ((kind, value),) = given
    if isinstance(value, bool):
        raise ArgumentError(f"{kind}={value} is not a number")
    return kind, float(value)


def is_on(name: str, value: object) -> bool:
    """Refuses a text, since "false" would count as true."""
    if isinstance(value, _TEXTS):
        raise ArgumentError(f"{name}={value!r} is neither True nor False")
    return bool(value)


def one_speed(fast: bool, turbo: bool) -> _native.Speed:
    if not is_on("turbo", turbo):
        return _native.Speed.FAST if is_on("fast", fast) else _native.Speed.DEFAULT
    if is_on("fast", fast):
        raise ArgumentError("fast=True and turbo=True are two speeds; give one")
    return _native.Speed.TURBO


def part_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that is coded for values of `dtype`, in native byte order."""
    if dtype.kind == "b":
        return np.dtype("u1")
    if dtype.kind in "iufc":
        part = np.empty(0, dtype).real.dtype.newbyteorder("=")
        if part in TYPES:
            return part
    raise TypeError(
        f"cannot compress values of type {dtype}; they must be integers, floats of up to 64 bits, "
        "complex numbers or booleans"
    )


def fill_list(fill: Fill) -> list[float]:
    numbers = [] if fill is None else np.array(fill, object).ravel().tolist()
    return [number.item() if isinstance(number, np.generic) else number for number in numbers]


def fill_bits(fills: Sequence[float], part: np.dtype[Any]) -> list[int]:
    """Leaves out numbers that are missing anyway, and those that the type cannot hold."""
    if not fills:
        return []
    if part.kind == "f":
        with np.errstate(over="ignore"):
            values = np.array(fills, part)
        values = values[np.isfinite(values)]
    else:
        limits = np.iinfo(part)
        held = [int(fill) for fill in fills if limits.min <= fill <= limits.max and fill % 1 == 0]
        values = np.array(held, part)
    bits: list[int] = np.unique(values.view(f"u{part.itemsize}")).tolist()
    if len(bits) > MOST_FILLS:
        raise ArgumentError(f"there may be {MOST_FILLS} fill values at most")
    return bits
