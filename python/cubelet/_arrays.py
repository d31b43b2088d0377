"""Whole arrays to bytes and back, in host memory or on a GPU."""

import warnings
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._dlpack import detached, exported, in_memory, is_foreign, on_gpu, stream_for
from ._native import Envelope, ValueKind
from ._regions import Region, part_of
from ._values import TYPES, Fill, fill_bits, fill_list, is_on, one_bound, one_speed, part_type
from .errors import ArgumentError, CubeletWarning, DamagedError


def _byte_array(data: Any) -> Any:
    if on_gpu(data):
        return data
    return np.frombuffer(np.from_dlpack(data) if hasattr(data, "__dlpack__") else data, np.uint8)


def _codable(array: Any, stream: int) -> _native.Values:
    """The array itself if it can be read where it lies, or else a copy."""
    if not on_gpu(array):
        array = np.asarray(array)
        part_type(array.dtype)
        if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        array = np.require(array, requirements="A")
    values = _native.Values(exported(array, stream))
    if values.is_codable():
        return values
    return _native.Values(exported(array.flatten().reshape(array.shape), stream))


def _unmasked(array: "np.ma.MaskedArray[Any, Any]") -> tuple[NDArray[Any], list[float]]:
    """The values with a missing one wherever they are masked, and that one."""
    part = part_type(array.dtype)
    if array.dtype.kind == "b" or not np.ma.is_masked(array):
        return array.filled(False), []
    if part.kind == "f":
        # The fill value is what the command's `decompress` shows there.
        with np.errstate(over="ignore"):
            stand_in = np.array(array.fill_value).astype(array.dtype)
        if array.dtype.kind == "c":
            return array.filled(complex(np.nan, np.nan)), []
        if stand_in == 0:
            return array.filled(np.nan), []
        return array.filled(stand_in.item()), [stand_in.item()]
    limits = np.iinfo(part)
    fill = int(array.fill_value)
    fill = fill if limits.min <= fill <= limits.max else limits.max
    return array.filled(fill), [fill]


def _encode_mask(
    masked: "np.ma.MaskedArray[Any, Any]", speed: _native.Speed, threads: int
) -> bytes:
    flags = _codable(np.ma.getmaskarray(masked), 0)
    exactly = _native.Bound("lossless", 0)
    return _native.encode(flags, exactly, speed, False, True, [], "cpu", threads, 0, None)[0]


@overload
def encode(
    array: Any,
    *,
    abs: float | None = ...,
    rel: float | None = ...,
    pointwise: float | None = ...,
    psnr: float | None = ...,
    ratio: float | None = ...,
    lossless: bool = ...,
    fill: Fill = ...,
    zeros: Literal["keep", "loose"] = ...,
    fast: bool = ...,
    turbo: bool = ...,
    bound_only: bool = ...,
    device: str = ...,
    threads: int = ...,
    out: None = ...,
) -> bytes: ...
@overload
def encode(array: Any, *, out: Any, **options: Any) -> Any: ...
def encode(  # type: ignore[misc]
    array: Any,
    *,
    abs: float | None = None,
    rel: float | None = None,
    pointwise: float | None = None,
    psnr: float | None = None,
    ratio: float | None = None,
    lossless: bool = False,
    fill: Fill = None,
    zeros: Literal["keep", "loose"] = "keep",
    fast: bool = False,
    turbo: bool = False,
    bound_only: bool = False,
    device: str = "auto",
    threads: int = 0,
    out: Any = None,
) -> Any:
    """Compresses an array to within one bound, and returns the bytes.

    `array` is NumPy's, masked or not, of any rank and strides, or one that offers DLPack, such as
    CuPy's or PyTorch's; values on a GPU are coded there. NaN, the infinities and the numbers in
    `fill` come back exactly, and do not count toward the range. `device` is "auto", "cpu", "cuda"
    or "cuda:N", and 0 `threads` means one for each core.

    `fast` and `turbo` give up size for time. `bound_only` keeps the bound and the missing values
    above, and lets no guard tighten anything.

    `out` is an array of uint8, on the host or on the GPU, with room for `max_encoded_size`. The
    bytes are then written there, and the result is the slice of it that they fill.
    """
    bound = _native.Bound(
        *one_bound(lossless, abs=abs, rel=rel, pointwise=pointwise, psnr=psnr, ratio=ratio)
    )
    speed, bound_only = one_speed(fast, turbo), is_on("bound_only", bound_only)
    if zeros not in ("keep", "loose"):
        raise ArgumentError(f"zeros={zeros!r} is neither 'keep' nor 'loose'")
    array = in_memory(array)
    fills = [] if fill is None else fill_list(fill)
    masked = None
    if isinstance(array, np.ma.MaskedArray):
        masked = np.ma.MaskedArray(0.0, mask=True) if array is np.ma.masked else array
        array, stand_ins = _unmasked(masked)
        fills = stand_ins + fills
    stream = stream_for(array, out)
    values = _codable(array, stream)
    if out is not None and (masked is not None or values.needs_envelope()):
        raise ArgumentError("out= takes plain integers and floats of rank 1 to 4 only")
    room = None if out is None else _byte_array(out)
    data, size, notes = _native.encode(
        values,
        bound,
        speed,
        bound_only,
        zeros == "keep",
        fill_bits(fills, TYPES[values.type_number]) if fills else (),
        device,
        threads,
        stream,
        None if room is None else exported(room, stream),
    )
    for note in notes:
        warnings.warn(note, CubeletWarning, stacklevel=2)
    if room is not None:
        return room[:size]

    envelope = Envelope(values.shape, values.kind)
    envelope.values_bytes = size
    mask = b""
    if masked is not None:
        mask = _encode_mask(masked, speed, threads)
        envelope.mask_bytes = len(mask)
        with np.errstate(over="ignore"):
            dtype = _dtype_of(values.type_number, values.kind)
            fill_value = np.array(masked.fill_value).astype(dtype).tobytes()
        envelope.fill_bits = np.frombuffer(fill_value.ljust(16, b"\0"), "<u8").tolist()
    return b"".join((envelope.to_bytes(), data, mask)) if envelope.is_needed() else data


def max_encoded_size(shape: tuple[int, ...], dtype: DTypeLike) -> int:
    """Bytes of room that `encode(..., out=)` never exceeds for such an array."""
    return _native.max_encoded_bytes(TYPES.index(part_type(np.dtype(dtype))), shape)


def _split(
    data: Any, device: str, threads: int, stream: int
) -> tuple[Envelope, _native.Encoded, _native.Encoded | None]:
    """The array's description, its values and its mask."""
    envelope = None if on_gpu(data) else Envelope.parse(data)
    if envelope is None:
        values = _native.Encoded(exported(data, stream), device, threads, stream)
        return Envelope(values.shape, ValueKind.REAL), values, None
    first, rest = np.split(data[envelope.size_bytes() :], [envelope.values_bytes])
    values = _native.Encoded(first, device, threads, stream)
    if values.shape != _native.coded_shape(envelope.shape, envelope.kind):
        raise DamagedError("the values do not have the shape that the array's header gives")
    return envelope, values, _native.Encoded(rest, "cpu", threads, 0) if rest.size else None


def _dtype_of(type_number: int, kind: ValueKind) -> np.dtype[Any]:
    part = TYPES[type_number]
    if kind == ValueKind.COMPLEX:
        return np.promote_types(part, np.complex64)
    return np.dtype(bool) if kind == ValueKind.BOOL else part


def _decode_into(
    target: _native.Target, values: _native.Encoded, part: _native.Part | None, fills: list[float]
) -> None:
    if part is None:
        values.decode(target)
    else:
        values.decode_part(target, part, fill_bits(fills, TYPES[values.type_number]))


def _decode_on_host(
    out: NDArray[Any], values: _native.Encoded, part: _native.Part | None, fills: list[float]
) -> None:
    direct = out.dtype.isnative and out.flags.aligned
    direct = direct and not any(stride % out.itemsize for stride in out.strides)
    if direct and (target := _native.Target(out)).is_codable():
        _decode_into(target, values, part, fills)
        return
    dense = np.empty(out.shape, out.dtype.newbyteorder("="))
    _decode_into(_native.Target(dense), values, part, fills)
    out[...] = dense


def _require_fit(
    found: tuple[np.dtype[Any], tuple[int, ...]],
    wanted: tuple[np.dtype[Any], tuple[int, ...]],
    part: _native.Part | None,
) -> None:
    if found != wanted:
        source = "the bytes hold" if part is None else "that part is"
        raise ArgumentError(
            f"out= is {found[0]} of shape {found[1]}, but {source} {wanted[0]} of shape {wanted[1]}"
        )


def decode(
    data: Any,
    *,
    region: Region = None,
    coarse: int | None = None,
    fill: Fill = None,
    device: str = "auto",
    out: Any = None,
    threads: int = 0,
) -> Any:
    """Restores an array, or a part of it, from the bytes that `encode` gave, wherever those lie.

    The result is a NumPy array in native byte order, masked if the original was. With `device`
    "cuda" or "cuda:N" it stays on that GPU, as an object for `torch.from_dlpack` or
    `cupy.from_dlpack`. `out` is an array of the right type and shape, on the host or on a GPU, to
    fill and return.

    `region` is what would index the array, as in `np.s_[64:96, :, ::2]`; only the blocks that it
    touches are decoded. `coarse` is 2, 4 or 8, and gives the means of boxes of that edge in the
    last three axes. Those leave out missing values, and the numbers in `fill`.
    """
    stream = stream_for(data, out)
    envelope, values, mask = _split(_byte_array(data), device, threads, stream)
    part = part_of(envelope.shape, region, coarse)
    fills = fill_list(fill)
    dtype = _dtype_of(values.type_number, envelope.kind)
    shape = tuple(envelope.shape if part is None else part.shape)
    if is_foreign(out) or (out is None and device.startswith("cuda")):
        if mask is not None:
            raise ArgumentError("a masked array can be decoded into NumPy's arrays only")
        if out is None:
            out = _native.empty_on_gpu(shape, values.type_number, envelope.kind, device, threads)
        lent = _native.Target(exported(detached(out), stream))
        _require_fit(
            (_dtype_of(lent.type_number, lent.kind), tuple(lent.shape)), (dtype, shape), part
        )
        _decode_into(lent, values, part, fills)
        return out

    if out is None:
        out = np.empty(shape, dtype)
    if not hasattr(out, "__array__") or not (
        isinstance(out, np.ndarray) or hasattr(out, "__dlpack__")
    ):
        raise TypeError(f"out= must be an array in memory, not {type(out).__name__}")
    target = np.asarray(detached(out))
    _require_fit((target.dtype.newbyteorder("="), target.shape), (dtype, shape), part)
    if not target.flags.writeable:
        raise ArgumentError("out= is read-only")
    if mask is None:
        _decode_on_host(target, values, part, fills)
        if isinstance(out, np.ma.MaskedArray):
            out.mask = False
        return out
    fill_value = np.array(envelope.fill_bits, "<u8").view(dtype)[0]
    # It stands wherever floats are masked, and earlier releases did not list it as missing.
    stand_in = [float(fill_value)] if dtype.kind == "f" and fill_value != 0 else []
    _decode_on_host(target, values, part, fills + stand_in)
    # With "masked" left out of the means, a box is masked only if all its values are.
    flags = np.empty(shape, bool)
    _decode_on_host(flags, mask, part, [1])
    result = out if isinstance(out, np.ma.MaskedArray) else np.ma.MaskedArray(target)
    result.mask = flags
    result.fill_value = fill_value
    return result
