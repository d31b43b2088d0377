"""Writes seeds for foreign_fuzzer into the folder that is named."""

import gzip
import os
import pathlib
import subprocess
import sys

import mrcfile
import netCDF4
import nibabel
import numpy as np
import segyio
import tifffile
from astropy.io import fits


def main() -> None:
    """A file's name begins with the fuzzer's first byte."""
    os.chdir(sys.argv[1])
    values = np.arange(45, dtype="f4").reshape(3, 3, 5)
    for kind in ("CLASSIC", "64BIT_DATA"):
        with netCDF4.Dataset(f"0{kind}", "w", format=f"NETCDF3_{kind}") as file:
            for name, length in dict(t=None, y=3, x=5).items():
                file.createDimension(name, length)
            file.createVariable("v", "i2", ("t", "y", "x"), fill_value=7)[:] = values
            file.createVariable("t", "f8", ("t",))[:] = [1, 2, 3]
            file.createVariable("x", "S1", ("x",)).units = "m"
    tifffile.imwrite("1imagej", values, imagej=True, rowsperstrip=2)
    tifffile.imwrite("1ome", values.astype("u1"), ome=True, tile=(16, 16), bigtiff=True)
    tifffile.imwrite("1planes", values.astype(">u2"), photometric="rgb", planarconfig="separate")
    subprocess.run(["tiffcp", "-c", "lzw:2", "1planes", "1lzw"], check=True)
    mrcfile.write("2map", values, overwrite=True)
    for image in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        pathlib.Path(f"3{image.__name__}").write_bytes(image(values, np.eye(4)).to_bytes())
    segyio.tools.from_array3D("4ibm", values)
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(values)]).writeto(
        "5fits", overwrite=True, checksum=True
    )
    pathlib.Path("6gzip").write_bytes(gzip.compress(values.tobytes()) * 2)
    pathlib.Path("7plan").write_bytes(
        bytes([1, 77, 100, 1, 0, 0, 0, 0, 1, 97, 9, 1, 0, 0, 2, 3, 5, 2, 1, 5, 0, 1, 4, 3, 24, 0])
    )
    for path in pathlib.Path().glob("[0-7]*"):
        if len(path.name) < 40:  # the fuzzer names its own by their hashes
            path.write_bytes(bytes([int(path.name[0])]) + path.read_bytes())


if __name__ == "__main__":
    main()
