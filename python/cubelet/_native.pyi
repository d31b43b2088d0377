# Types are numbered as in _values.TYPES. Arrays are NumPy's, or DLPack capsules.
import enum
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

FILTER_ID: int

class Bound:
    def __init__(self, kind: str, value: float, /) -> None: ...

class Speed(enum.Enum):
    DEFAULT = 0
    FAST = 1
    TURBO = 2

class ValueKind(enum.Enum):
    REAL = 0
    COMPLEX = 1
    BOOL = 2

class Envelope:
    values_bytes: int
    mask_bytes: int
    fill_bits: list[int]
    def __init__(self, shape: Sequence[int], kind: ValueKind, /) -> None: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def kind(self) -> ValueKind: ...
    def is_needed(self) -> bool: ...
    def size_bytes(self) -> int: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def parse(data: object, /) -> Envelope | None: ...

class Values:
    def __init__(self, array: object) -> None: ...
    @property
    def type_number(self) -> int: ...
    @property
    def kind(self) -> ValueKind: ...
    @property
    def shape(self) -> list[int]: ...
    def is_codable(self) -> bool:
        """Whether the strides let all of it be coded where it lies."""
    def needs_envelope(self) -> bool: ...

class Target(Values):
    """Values that may be written to."""

class Part:
    def __init__(
        self, shape: Sequence[int], picks: Sequence[tuple[int, int, int]], coarse: int, /
    ) -> None: ...
    @property
    def shape(self) -> list[int]: ...

class Encoded:
    def __init__(self, data: object, device: str, threads: int, stream: int, /) -> None: ...
    @property
    def type_number(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    def decode(self, target: Target, /) -> None: ...
    def decode_part(self, target: Target, part: Part, fills: Sequence[int], /) -> None: ...

class ChunkFormat:
    big_endian: bool
    bound: Bound
    speed: Speed
    bound_only: bool
    fills: list[int]
    lineage: int
    def __init__(self, type_number: int, shape: Sequence[int], /) -> None: ...

class ReadHistory:
    def __init__(self, budget_bytes: int, /) -> None: ...
    def encode(self, format: ChunkFormat, chunk: object, /) -> bytes: ...
    def note_decoded(self, format: ChunkFormat, chunk: object, brick: object, /) -> None: ...

def version() -> str: ...
def gpu_count() -> int: ...
def coded_shape(shape: Sequence[int], kind: ValueKind, /) -> list[int]: ...
def max_encoded_bytes(type_number: int, shape: Sequence[int], /) -> int: ...
def encode(
    values: Values,
    bound: Bound,
    speed: Speed,
    bound_only: bool,
    keep_zeros: bool,
    fills: Sequence[int],
    device: str,
    threads: int,
    stream: int,
    out: object | None,
) -> tuple[bytes, int, list[str]]:
    """The bytes unless they went to `out`, their count, and any warnings."""

def empty_on_gpu(
    shape: Sequence[int], type_number: int, kind: ValueKind, device: str, threads: int, /
) -> object: ...
def filter_values(bound: Bound, speed: Speed, bound_only: bool, /) -> list[int]: ...
def decode_chunk(brick: object, /) -> NDArray[np.uint8]: ...
def describe_chunk(brick: object, /) -> tuple[int, bool, list[int]]:
    """The type, whether it is big-endian, and a shape with the chunk's number of values."""
