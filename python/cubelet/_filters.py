"""Whether Zarr runs a filter ahead of the codec. It does not say, so its calls are read."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from numpy.typing import NDArray


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not frame.f_globals.get("__name__", "").startswith("cubelet"):
            yield frame
        frame = frame.f_back


def _zarrs_locals() -> Iterator[dict[str, Any]]:
    """Of the calls within Zarr that have led straight here."""
    for frame in _callers():
        if not frame.f_globals.get("__name__", "").startswith("zarr."):
            return
        yield frame.f_locals


def follows_filter_in_format_2(codec: object, chunk: NDArray[Any]) -> bool:
    """For a codec that is being asked to encode this chunk."""
    for names in _zarrs_locals():
        owner = names.get("self")
        if hasattr(owner, "compressor"):
            filters = list(getattr(owner, "filters", None) or ())
            return bool(filters) and filters[0] is not codec
    # Some versions call from a bare thread. Filters that mix values hand on a flat chunk.
    caller = next(_callers(), None)
    is_bare = caller is not None and caller.f_globals.get("__name__") == "concurrent.futures.thread"
    return is_bare and chunk.ndim == 1


def follows_filter_in_format_3() -> bool:
    """For a codec that is being fitted to an array."""
    from zarr.abc.codec import ArrayArrayCodec
    from zarr.codecs import TransposeCodec

    lists = (
        value
        for names in _zarrs_locals()
        for value in (*names.values(), getattr(names.get("self"), "codecs", None))
        if isinstance(value, list | tuple)
    )
    return any(
        isinstance(codec, ArrayArrayCodec) and not isinstance(codec, TransposeCodec)
        for codecs in lists
        for codec in codecs
    )
