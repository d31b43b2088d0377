"""Chunks that other libraries store, each coded alone."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._values import TYPES, Fill, fill_bits, fill_list, is_on, one_bound, one_speed, part_type
from .errors import ArgumentError

# What the codecs of this process have decoded, and may be asked to encode again.
HISTORY = _native.ReadHistory(64 << 20)


def _chunk_bound(
    abs: float | None, pointwise: float | None, lossless: bool, others: dict[str, object]
) -> tuple[str, float]:
    for name in others:
        if name not in ("rel", "psnr", "ratio"):
            raise TypeError(f"unexpected keyword argument {name!r}")
        raise ArgumentError(
            f"{name}= needs the whole array, and a chunk is coded alone; use abs=, pointwise= or "
            "lossless=True"
        )
    bound = one_bound(lossless, abs=abs, pointwise=pointwise)
    _native.Bound(*bound)  # which refuses a value that makes no sense
    return bound


def hdf5_filter(
    *,
    abs: float | None = None,
    pointwise: float | None = None,
    lossless: bool = False,
    fast: bool = False,
    turbo: bool = False,
    bound_only: bool = False,
    **others: object,
) -> dict[str, Any]:
    """Keywords for h5py's `create_dataset`, or an `encoding` for xarray's h5netcdf engine.

    The bound is in stored units. Chunks of about 128 x 128 x 128 values give the smallest files.
    """
    bound = _native.Bound(*_chunk_bound(abs, pointwise, lossless, others))
    values = _native.filter_values(bound, one_speed(fast, turbo), is_on("bound_only", bound_only))
    return {"compression": _native.FILTER_ID, "compression_opts": tuple(values)}


class ChunkCoder:
    """Codes the chunks of one array, and remembers what it needs to keep the bound."""

    def __init__(
        self,
        abs: float | None,
        pointwise: float | None,
        lossless: bool,
        fill: Fill,
        fast: bool,
        turbo: bool,
        bound_only: bool,
        others: dict[str, object],
    ) -> None:
        self._kind, self._value = _chunk_bound(abs, pointwise, lossless, others)
        self._fills = [number for number in fill_list(fill) if np.isfinite(float(number))]
        self._speed = one_speed(fast, turbo)
        self._bound_only = is_on("bound_only", bound_only)
        self._lineage = secrets.randbits(32)

    def configuration(self) -> dict[str, Any]:
        """The keywords that make such a codec, as JSON, without those at their default."""
        bound = {self._kind: True if self._kind == "lossless" else self._value}
        others = {
            "fill": self._fills,
            "fast": self._speed == _native.Speed.FAST,
            "turbo": self._speed == _native.Speed.TURBO,
            "bound_only": self._bound_only,
        }
        return {**bound, **{name: value for name, value in others.items() if value}}

    def _format(
        self, dtype: np.dtype[Any], shape: tuple[int, ...], fill_value: Any
    ) -> _native.ChunkFormat:
        part = part_type(dtype)
        format = _native.ChunkFormat(TYPES.index(part), (*shape, 2 if dtype.kind == "c" else 1))
        format.big_endian = not dtype.isnative
        format.speed, format.bound_only = self._speed, self._bound_only
        if dtype.kind != "b":
            format.bound = _native.Bound(self._kind, self._value)
        own = [] if fill_value is None else fill_list([np.real(fill_value), np.imag(fill_value)])
        own = own if dtype.kind == "c" else own[:1]
        # Zeros are kept anyway, but in signed integers.
        own = [number for number in own if number != 0 or part.kind == "i"]
        format.fills = fill_bits(own + self._fills, part)
        format.lineage = self._lineage
        return format

    def check(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        """Raises unless such chunks can be coded."""
        self._format(dtype, shape, None)

    def encode(
        self,
        chunk: NDArray[Any],
        fill_value: Any = None,
        history: _native.ReadHistory = HISTORY,
        *,
        exact: bool = False,
    ) -> bytes:
        """`exact` is for the output of a filter, on which a bound has no meaning."""
        format = self._format(chunk.dtype, chunk.shape, fill_value)
        if exact:
            format.bound = _native.Bound("lossless", 0)
        return history.encode(format, np.ascontiguousarray(chunk).reshape(-1).view(np.uint8))

    def decode(
        self, brick: Any, fill_value: Any = None, history: _native.ReadHistory = HISTORY
    ) -> NDArray[np.uint8]:
        """The chunk's bytes."""
        brick = np.frombuffer(brick, np.uint8)
        chunk = _native.decode_chunk(brick)
        type_number, big_endian, shape = _native.describe_chunk(brick)
        dtype = TYPES[type_number].newbyteorder(">" if big_endian else "=")
        history.note_decoded(self._format(dtype, tuple(shape), fill_value), chunk, brick)
        return chunk
