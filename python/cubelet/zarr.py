"""The codec for Zarr format 3."""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zarr.abc.codec import ArrayBytesCodec, ArrayBytesCodecPartialEncodeMixin
from zarr.abc.store import ByteSetter
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer
from zarr.storage import StorePath

from ._chunks import HISTORY, ChunkCoder
from ._filters import follows_filter_in_format_3
from ._native import ReadHistory
from ._values import Fill
from .errors import DamagedError

NAME = "cubelet"
_NO_LIMIT = 1 << 62


def _dtype_of(spec: ArraySpec) -> np.dtype[Any]:
    dtype: np.dtype[Any] = spec.dtype.to_native_dtype()
    return dtype.newbyteorder("=")


def _shaped(data: NDArray[np.uint8], spec: ArraySpec) -> NDArray[Any]:
    dtype = _dtype_of(spec)
    if data.size != np.prod(spec.shape, dtype=np.int64) * dtype.itemsize:
        raise DamagedError(f"the chunk does not hold {dtype} values of shape {spec.shape}")
    return data.view(dtype).reshape(spec.shape)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Codec(ArrayBytesCodec, ArrayBytesCodecPartialEncodeMixin):
    """A `serializer` that keeps every value within one bound of what was written.

    The array's fill value stays exact, and so do the numbers in `fill`.
    """

    is_fixed_size = False
    _coder: ChunkCoder
    _follows_filter = False

    def __init__(
        self,
        *,
        abs: float | None = None,
        pointwise: float | None = None,
        lossless: bool = False,
        fill: Fill = None,
        fast: bool = False,
        turbo: bool = False,
        bound_only: bool = False,
        **others: object,
    ) -> None:
        coder = ChunkCoder(abs, pointwise, lossless, fill, fast, turbo, bound_only, others)
        object.__setattr__(self, "_coder", coder)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Codec":
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": NAME, "configuration": self._coder.configuration()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Codec) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        keywords = (f"{key}={value!r}" for key, value in self._coder.configuration().items())
        return f"cubelet.zarr.Codec({', '.join(keywords)})"

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> "Codec":
        # One for each array, so that reading one does not make writing another cautious.
        own = self.from_dict(self.to_dict())
        object.__setattr__(
            own, "_follows_filter", self._follows_filter or follows_filter_in_format_3()
        )
        return own

    def validate(self, *, shape: tuple[int, ...], dtype: Any, chunk_grid: Any) -> None:
        self._coder.check(dtype.to_native_dtype(), getattr(chunk_grid, "chunk_shape", ()))

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("a brick's size depends on its values")

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        brick = chunk_data.as_numpy_array()
        data = await asyncio.to_thread(self._coder.decode, brick, chunk_spec.fill_value)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(_shaped(data, chunk_spec))

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        chunk = np.asarray(chunk_data.as_numpy_array(), _dtype_of(chunk_spec))
        brick = await asyncio.to_thread(
            self._coder.encode, chunk, chunk_spec.fill_value, exact=self._follows_filter
        )
        return chunk_spec.prototype.buffer.from_bytes(brick)

    async def _encode_partial_single(
        self, byte_setter: ByteSetter, chunk_array: NDBuffer, selection: Any, chunk_spec: ArraySpec
    ) -> None:
        """Where this is the only codec of an array or a shard, every write comes here."""
        fill, prototype = chunk_spec.fill_value, chunk_spec.prototype
        untouched = np.ones(chunk_spec.shape, bool)
        untouched[selection] = False
        old = await byte_setter.get(prototype) if untouched.any() else None
        # A shard that is rewritten whole comes without its old chunks, whose values are among the
        # new ones. Otherwise the old values are known.
        is_known = old is not None or isinstance(byte_setter, StorePath)
        history = ReadHistory(_NO_LIMIT) if is_known else HISTORY
        if old is None:
            chunk = np.full(chunk_spec.shape, fill, _dtype_of(chunk_spec))
        else:
            data = await asyncio.to_thread(self._coder.decode, old.as_numpy_array(), fill, history)
            chunk = _shaped(data, chunk_spec)
        values = chunk_array.as_numpy_array()
        # An integer among the indices leaves an axis of length 1 in some selections.
        wanted = np.broadcast_to(0, chunk.shape)[selection].shape
        chunk[selection] = values.reshape(wanted) if values.size == np.prod(wanted) else values

        empty = prototype.nd_buffer.from_numpy_array(chunk).all_equal(fill)
        if empty and not chunk_spec.config.write_empty_chunks:
            await byte_setter.delete()
            return
        brick = await asyncio.to_thread(
            self._coder.encode, chunk, fill, history, exact=self._follows_filter
        )
        await byte_setter.set(prototype.buffer.from_bytes(brick))
