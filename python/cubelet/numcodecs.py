"""The codec for Zarr format 2."""

from typing import Any

import numcodecs.abc
from numcodecs.compat import ensure_contiguous_ndarray, ensure_ndarray, ndarray_copy

from ._chunks import ChunkCoder
from ._filters import follows_filter_in_format_2
from ._values import Fill


class Codec(numcodecs.abc.Codec):  # type: ignore[misc]
    """A `compressor` that keeps every value within one bound of what was written.

    Zarr does not tell it the array's fill value. Give that as `fill`, unless it is NaN.
    """

    codec_id = "cubelet"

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
        self._coder = ChunkCoder(abs, pointwise, lossless, fill, fast, turbo, bound_only, others)

    def get_config(self) -> dict[str, Any]:
        return {"id": self.codec_id, **self._coder.configuration()}

    def __repr__(self) -> str:
        keywords = (f"{key}={value!r}" for key, value in self._coder.configuration().items())
        return f"cubelet.numcodecs.Codec({', '.join(keywords)})"

    def encode(self, buf: Any) -> bytes:
        if isinstance(buf, bytes | bytearray) and "lossless" not in self.get_config():
            raise TypeError("a bound needs an array of numbers, and these are bytes")
        chunk = ensure_ndarray(buf)
        exact = follows_filter_in_format_2(self, chunk)
        return self._coder.encode(chunk.T if chunk.flags.fnc else chunk, exact=exact)

    def decode(self, buf: Any, out: Any = None) -> Any:
        return ndarray_copy(self._coder.decode(ensure_contiguous_ndarray(buf)), out)
