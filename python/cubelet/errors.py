"""What cubelet raises, and warns with."""


class Error(Exception):
    """The base of cubelet's exceptions."""


class ArgumentError(Error, ValueError):
    """A bound, an option or an array cannot be used."""


class DamagedError(Error, ValueError):
    """The bytes are cut short, altered, or not cubelet's."""


class NewerFormatError(Error, ValueError):
    """The bytes were written by a later cubelet."""


class DeviceError(Error, RuntimeError):
    """The GPU is absent, full or failing."""


class FileError(Error, OSError):
    """A file could not be read, written or proved. `reports` has one entry for each input."""

    reports: list[dict[str, object]]


class CubeletWarning(UserWarning):
    """The result is within its bound, but may not be what was meant."""
