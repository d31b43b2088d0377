"""MRC, NIfTI and FITS: what their headers say of the values stays true."""

import io
import struct

import mrcfile
import nibabel
import numpy as np
import pytest
from astropy.io import fits
from samples import SHAPE, contents, make, patch, refusal, trip
from support import datasets, field, worst_error


@pytest.mark.parametrize("dtype", ["i1", ">i2", ">f4", "<u2", "<f2"])
def test_mrc_statistics_are_those_of_the_restored_values(dtype: str) -> None:
    values = field(SHAPE, dtype)
    with mrcfile.new("run.mrc", values) as file:
        file.set_extended_header(np.frombuffer(b"symmetry" * 10, "V1"))
        file.header.exttyp = b"CCP4"
        file.header.dmean, file.header.rms = values.mean(dtype="f8"), values.std(dtype="f8")
    with mrcfile.open(trip("run.mrc", "-d /data=abs:4")) as file:
        new, header = file.data.astype("f8"), file.header
        assert 0 < worst_error(new, values) <= 4 and file.data.dtype == values.dtype
        stated = [header.dmin, header.dmax, header.dmean, header.rms]
        assert np.allclose(stated, [new.min(), new.max(), new.mean(), new.std()], rtol=1e-7, atol=0)
        assert file.extended_header.tobytes() == b"symmetry" * 10


def test_mrc_statistics_that_were_never_of_the_values_stay() -> None:
    make("run.mrc")
    patch("run.mrc", 76, struct.pack("<3f", 0, -1, -2))
    patch("run.mrc", 216, struct.pack("<f", 1e6))
    assert contents(trip("run.mrc", "--abs 1"))[:1024] == contents("run.mrc")[:1024]


def test_mrc_bytes_have_the_sign_that_the_header_gives_or_stay_exact() -> None:
    values = (field(SHAPE) + 70).astype("u1")
    mrcfile.write("run.mrc", values.view("i1"))
    patch("run.mrc", 76, bytes(12))
    patch("run.mrc", 108, bytes(4))
    assert contents(trip("run.mrc", "-d /data=abs:3")) == contents("run.mrc")
    patch("run.mrc", 152, b"IMOD")
    assert 0 < worst_error(mrcfile.read(trip("run.mrc", "-d /data=abs:3")).view("u1"), values) <= 3


def test_mrc_stacks_of_volumes_and_complex_values_keep_their_shape() -> None:
    values = (field((3, *SHAPE)) * (1 + 2j)).astype("c8")
    mrcfile.write("run.mrc", values)
    back = mrcfile.read(trip("run.mrc", "--abs 0.1"))
    assert 0 < worst_error(back.view("f4"), values.view("f4")) <= 0.1
    assert datasets("info packed.h5")["/data"]["shape"] == [3, *SHAPE]


def test_an_mrc_length_that_lies_is_refused() -> None:
    make("run.mrc")
    patch("run.mrc", 0, struct.pack("<3i", 2**30, 2**30, 2**30))
    assert "too large" in refusal("run.mrc")


@pytest.mark.parametrize(
    "kind, order, name",
    [(nibabel.Nifti1Image, ">", "run.nii"), (nibabel.Nifti2Image, "<", "run.nii.gz")],
)
def test_a_nifti_bound_is_in_physical_units(kind: type, order: str, name: str) -> None:
    image = kind(field((20, 22, 12, 3)), np.eye(4), kind.header_class(endianness=order))
    image.set_data_dtype("i2")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note"))
    image.to_filename(name)
    old, new = nibabel.load(name), nibabel.load(trip(name, "--abs 0.2"))
    assert old.dataobj.slope < 0.01 and 0.1 < worst_error(old.get_fdata(), new.get_fdata()) <= 0.2
    assert new.header == old.header and new.header.extensions == old.header.extensions


def test_nifti_labels_stay_exact() -> None:
    image = nibabel.Nifti1Image(field(SHAPE, "i2"), np.eye(4))
    image.header.set_intent("label")
    image.to_filename("run.nii")
    assert contents(trip("run.nii", "--abs 5")) == contents("run.nii")


def test_fits_images_are_scaled_blank_and_summed_anew() -> None:
    counts = (field(SHAPE) * 100).astype("i2")
    counts[:, :4] = 6000
    scaled = fits.ImageHDU(counts, name="SCI")
    scaled.header.update(BSCALE=0.01, BZERO=5.0, BLANK=6000)
    plane = fits.ImageHDU(field((90, 110), "f8"), name="SCI")
    plane.header.update(DATAMIN=plane.data.min(), DATAMAX=plane.data.max())
    table = fits.BinTableHDU.from_columns([fits.Column("spectrum", "PE()", array=[[1, 2], [3]])])
    flags = fits.ImageHDU(field(SHAPE, "i2"), name="DQ")
    fits.HDUList([fits.PrimaryHDU(), scaled, table, plane, flags]).writeto(
        "run.fits", checksum=True
    )
    assert contents(trip("run.fits", "--lossless")) == contents("run.fits")
    back = trip("run.fits", "--abs 1.5")
    with fits.open(io.BytesIO(contents(back)), do_not_scale_image_data=True) as new:
        assert all(unit.verify_checksum() == unit.verify_datasum() == 1 for unit in new)
        assert 50 < worst_error(new[1].data, counts) <= 150
        assert np.array_equal(new[1].data == 6000, counts == 6000)
        assert list(new[2].data["spectrum"][0]) == [1, 2]
        assert 0 < worst_error(new[3].data, plane.data) <= 1.5
        assert (new[3].data.min(), new[3].data.max()) == (plane.data.min(), plane.data.max())
        assert np.array_equal(new[4].data, flags.data)


def test_a_numbered_fits_segment_is_an_image_and_a_segment_map_is_not() -> None:
    units = [fits.ImageHDU(field(SHAPE, "i2"), name=name) for name in ("Segment10", "SEGMAP")]
    fits.HDUList([fits.PrimaryHDU(), *units]).writeto("run.fits")
    with fits.open(io.BytesIO(contents(trip("run.fits", "--abs 2")))) as new:
        assert 0 < worst_error(new[1].data, units[0].data) <= 2
        assert np.array_equal(new[2].data, units[1].data)
