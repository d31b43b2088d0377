"""The command's work on files. It runs as a process of its own, which a bad file cannot take
Python down with."""

import json
import os
import subprocess
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._registration import PROGRAM
from .errors import ArgumentError, CubeletWarning, FileError

Path = str | bytes | os.PathLike[str]
Paths = Path | Iterable[Path]
Report = dict[str, Any]

_WRONG_USAGE = 2


def _range_text(part: Any) -> str:
    if part is Ellipsis:
        raise ArgumentError("a file's region takes no '...'; give a range for each axis")
    if not isinstance(part, slice):
        return f"{part}:{part + 1}"
    fields = (part.start, part.stop) if part.step is None else (part.start, part.stop, part.step)
    return ":".join("" if field is None else str(field) for field in fields)


def _texts(name: str, value: Any) -> list[str]:
    """One for each time that the option is to be given."""
    if isinstance(value, str | bytes | os.PathLike):
        return [os.fsdecode(value)]
    if name == "type":
        dtype = np.dtype(value)
        return [dtype.name + ("be" if dtype.byteorder == ">" else "")]
    if name == "region":
        return [",".join(map(_range_text, value if isinstance(value, Iterable) else [value]))]
    if isinstance(value, Mapping):
        return [f"{pattern}={bound}" for pattern, bound in value.items()]
    if not isinstance(value, Iterable):
        return [str(value)]
    texts = [str(each) for each in value]
    if not texts and name == "dataset":
        raise ArgumentError("dataset= names no dataset; leave it out to take them all")
    return ["x".join(texts)] if name in ("brick", "shape") else texts


def _command_line(command: str, inputs: Sequence[Path], options: Mapping[str, Any]) -> list[str]:
    words = [PROGRAM, command, "--json"]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool | np.bool_):
            words += [flag] if value else []
        elif value is not None:
            for text in _texts(name, value):
                words += [flag, text]
    return [*words, "--", *map(os.fsdecode, inputs)]


def as_list(inputs: Paths) -> list[Path]:
    return [inputs] if isinstance(inputs, str | bytes | os.PathLike) else list(inputs)


def one_or_all(inputs: Paths, reports: list[Report]) -> Any:
    one_file = isinstance(inputs, str | bytes | os.PathLike) and not os.path.isdir(inputs)
    return reports[0] if one_file and len(reports) == 1 else reports


def _reports_of(status: int, output: bytes, messages: bytes, judges: bool = False) -> list[Report]:
    """Raises or warns as the command did. With `judges`, a finished comparison is no failure."""
    said = messages.decode(errors="replace").strip().removeprefix("cubelet: ")
    if status == _WRONG_USAGE:
        raise ArgumentError(said)
    reports: list[Report] = [json.loads(line) for line in output.splitlines()]
    for report in reports:
        for text in report.get("warnings", ()):
            warnings.warn(f"{report['input']}: {text}", CubeletWarning, stacklevel=4)
    if status == 0 or (judges and reports and all("datasets" in report for report in reports)):
        return reports
    causes = [f"{report['input']}: {report['error']}" for report in reports if "error" in report]
    error = FileError("\n".join(causes) or said or f"the command ended with status {status}")
    error.reports = reports
    raise error


def run(command: str, inputs: Sequence[Path], options: Mapping[str, Any]) -> list[Report]:
    words = _command_line(command, inputs, options)
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
        try:
            output, messages = process.communicate()
        finally:
            # After an interrupt, this lets it remove its unfinished output.
            process.terminate()
    return _reports_of(process.returncode, output, messages, judges=command == "compare")


def compress(inputs: Paths, output: Path | None = None, **options: Any) -> Any:
    """Runs `cubelet compress`, and returns its report, or a list for a folder or several files.

    Each keyword is an option of the command: `rel=1e-3`, `turbo=True`, `bound_only=True`,
    `brick=(64, 64, 64)`, `dataset=["/T", "/q"]` or `dataset={"/T": "abs:0.01"}`.
    """
    return one_or_all(inputs, run("compress", as_list(inputs), {"output": output, **options}))


def decompress(inputs: Paths, output: Path | None = None, **options: Any) -> Any:
    """Runs `cubelet decompress`, as `compress` does. A `region` may be given as slices."""
    return one_or_all(inputs, run("decompress", as_list(inputs), {"output": output, **options}))


def info(inputs: Paths, **options: Any) -> Any:
    """Runs `cubelet info`, as `compress` does."""
    return one_or_all(inputs, run("info", as_list(inputs), options))


def verify(inputs: Paths, **options: Any) -> Any:
    """Runs `cubelet verify`, as `compress` does. Damage raises FileError."""
    return one_or_all(inputs, run("verify", as_list(inputs), options))


def compare(original: Path, other: Path, **options: Any) -> Any:
    """Runs `cubelet compare`. A broken bound is not raised: the report's `status` is "failed"."""
    return one_or_all(original, run("compare", [original, other], options))
