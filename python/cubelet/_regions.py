"""NumPy's basic indices, as the part of an array that is to be decoded."""

import operator
from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from . import _native
from .errors import ArgumentError

Index = slice | int | np.integer | EllipsisType
Region = Index | Sequence[Index] | None


def _for_each_axis(region: Region, rank: int) -> list[object]:
    if isinstance(region, list) and not any(isinstance(index, slice) for index in region):
        raise ArgumentError("region= takes a tuple of slices and integers, and no list of indices")
    given: list[object] = list(region) if isinstance(region, tuple | list) else [region]
    gaps = [place for place, index in enumerate(given) if index is Ellipsis]
    if len(gaps) > 1:
        raise ArgumentError("region= has more than one '...'")
    named = len(given) - len(gaps)
    if named > rank:
        raise ArgumentError(f"region= has {named} indices, but the array has {rank} axes")
    gap = gaps[0] if gaps else len(given)
    return [*given[:gap], *[slice(None)] * (rank - named), *given[gap + 1 :]]


def _picks(index: object, axis: int, length: int) -> tuple[int, int, int]:
    """The lowest place, the count, and the step: negative if backwards, and 0 for an integer."""
    if isinstance(index, slice):
        try:
            places = range(*index.indices(length))
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"region= has {index} for axis {axis}: {error}") from None
        if len(places) <= 1:
            return places[0] if places else 0, len(places), 1
        return min(places[0], places[-1]), len(places), places.step
    if isinstance(index, bool) or not isinstance(index, int | np.integer):
        raise ArgumentError(
            f"region= takes slices, integers and '...', as in np.s_[64:96, :, 5], and not {index!r}"
        )
    place = operator.index(index)
    if not -length <= place < length:
        raise ArgumentError(f"region= has index {place} for axis {axis}, whose length is {length}")
    return place % length, 1, 0


def part_of(shape: Sequence[int], region: Region, coarse: int | None) -> _native.Part | None:
    """None if the whole array is wanted as it is."""
    if coarse is None:
        coarse = 1
    if isinstance(coarse, bool) or coarse not in (1, 2, 4, 8):
        raise ArgumentError(f"coarse={coarse!r} is not 2, 4 or 8")
    if region is None and coarse == 1:
        return None
    indices = _for_each_axis(... if region is None else region, len(shape))
    picks = [_picks(index, axis, shape[axis]) for axis, index in enumerate(indices)]
    if coarse > 1 and any(step < 0 for _, _, step in picks):
        raise ArgumentError("coarse= takes no negative step; reverse the result instead")
    return _native.Part(shape, picks, int(coarse)) if picks else None
