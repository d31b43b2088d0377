"""A small file of each format, written and read by that format's own library."""

import pathlib
from collections.abc import Callable
from typing import Any

import mrcfile
import netCDF4
import nibabel
import numpy as np
import segyio
import tifffile
from astropy.io import fits
from support import cubelet, field

SHAPE = (12, 30, 34)
Values = np.ndarray[Any, Any]


def write_netcdf(path: str, values: Values) -> None:
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        for name, length in zip("tyx", (None, *values.shape[1:]), strict=True):
            file.createDimension(name, length)
        file.createVariable("data", values.dtype, ("t", "y", "x"))[:] = values
        file.createVariable("t", "f8", ("t",))[:] = np.arange(len(values))


def read_netcdf(path: str) -> Values:
    with netCDF4.Dataset(path) as file:
        assert file.data_model.startswith("NETCDF3")
        return file["data"][:].filled()


def write_segy(path: str, values: Values) -> None:
    segyio.tools.from_array3D(path, values, format=5)


Writer = Callable[[str, Values], object]
Reader = Callable[[str], Values]
FORMATS: dict[str, tuple[Writer, Reader]] = {
    "run.nc": (write_netcdf, read_netcdf),
    "run.tif": (tifffile.imwrite, tifffile.imread),
    "run.mrc": (mrcfile.write, mrcfile.read),
    "run.nii": (
        lambda path, values: nibabel.Nifti1Image(values.T, np.eye(4)).to_filename(path),
        lambda path: np.asarray(nibabel.load(path).dataobj).T,
    ),
    "run.sgy": (write_segy, segyio.tools.cube),
    "run.fits": (fits.writeto, fits.getdata),
}


def make(path: str) -> Values:
    """Writes a volume in the format that the name says."""
    values = field(SHAPE)
    FORMATS["run" + pathlib.Path(path).suffix][0](path, values)
    return values


def contents(path: str) -> bytes:
    return pathlib.Path(path).read_bytes()


def patch(path: str, offset: int, data: bytes) -> None:
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def trip(source: str, options: str) -> str:
    """Writes packed.h5, proves it, and returns the name of what comes back."""
    cubelet(f"compress {source} -f -o packed.h5 --verify {options}")
    cubelet(f"decompress packed.h5 -f -o back-{source}")
    return f"back-{source}"


def refusal(source: str) -> str:
    said = cubelet(f"compress {source} -o refused.h5 --lossless", status=1).stderr
    assert source in said and not pathlib.Path("refused.h5").exists()
    return said
