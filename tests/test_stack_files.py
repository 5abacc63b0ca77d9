"""TIFF stacks and FITS through the command, checked with tifffile and Astropy."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from pictures import clean

import ungrain
from ungrain.files import deferred

LIGHT = 100 + 2 * clean(45, 63)[..., 1].astype(float)


def counts(*shape, dtype="u2"):
    return np.random.default_rng(0).poisson(np.broadcast_to(LIGHT, (*shape, *LIGHT.shape))).astype(dtype)


def is_cleaner(result, source, light=LIGHT):
    return (result - light).std() < 0.65 * (source - light).std()


def sky_header():
    header = WCS({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 250.4, "CDELT1": -1e-4}).to_header()
    header["OBJECT"], header["HIERARCH ESO DET GAIN"], header["NOTE"] = ("M 13", "a comment"), 1.7, "long " * 30
    header.add_history("flat-fielded")
    return header


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (4, 4), "metadata": {"axes": "TZCYX", "spacing": 0.3, "unit": "um"}},
        {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TZCYX", "Labels": ["a" * 900] * 12}},
        {"ome": True, "metadata": {"axes": "TZCYX", "PhysicalSizeX": 0.11}, "compression": "zlib"},
        {"bigtiff": True, "metadata": {"axes": "TZCYX"}},
        {"truncate": True, "metadata": {"axes": "TZCYX"}},
    ],
    ids=["ImageJ", "ImageJ, one directory", "OME", "BigTIFF", "tifffile, one directory"],
)
def test_a_tiff_stack_keeps_its_axes_and_metadata(command, options):
    stack = counts(2, 3, 2)
    stack[:, :, 1] *= 40
    tifffile.imwrite("a.tif", stack, photometric="minisblack", **options)
    status, output, _ = command("denoise", "a.tif", "--noise-map", "--json")
    assert status == 0 and json.loads(output)["sigma"]["rms"] > 15
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile("a.denoised.tif") as after:
        assert (after.series[0].axes, after.imagej_metadata) == ("TZCYX", before.imagej_metadata)
        first, same = after.pages.first, before.pages.first
        assert (first.description, first.resolution) == (same.description, same.resolution)
        result = after.asarray()
    assert (result.shape, result.dtype) == (stack.shape, stack.dtype)
    assert is_cleaner(result[:, :, 0], stack[:, :, 0]) and is_cleaner(result[:, :, 1] / 40, stack[:, :, 1] / 40)
    sigma = tifffile.imread("a.denoised.tif.sigma.tif")
    assert sigma.shape == stack.shape
    assert np.median(sigma[:, :, 1] / 40 / np.sqrt(LIGHT)) == pytest.approx(1, abs=0.15)
    assert "already done" in command("denoise", "a.tif")[2]


def test_a_file_gives_what_the_array_does(command):
    tifffile.imwrite("a.tif", counts(9))
    command("denoise", "a.tif")
    np.testing.assert_array_equal(tifffile.imread("a.denoised.tif"), ungrain.denoise(counts(9)))


@pytest.mark.parametrize("name", ["a.tif", "a.fits"])
def test_a_stack_is_never_in_memory_whole(command, monkeypatch, name):
    stack = np.zeros((150, 256, 256))
    fits.writeto(name, stack) if name == "a.fits" else tifffile.imwrite(name, stack)
    monkeypatch.setattr(deferred, "_PLANES_AHEAD", 2)
    tracemalloc.start()
    assert command("denoise", name, "--strength", 0)[0] == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 3


@pytest.mark.parametrize("dtype", ["u2", "i2", "i4", "u4", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 2)])
def test_fits_keeps_its_header_and_gains_a_record(command, dtype, shape):
    fits.writeto("a.fits", counts(*shape, dtype=dtype), sky_header())
    assert command("denoise", "a.fits")[0] == 0
    (before, old), (after, new) = (fits.getdata(name, header=True) for name in ("a.fits", "a.denoised.fits"))
    assert (after.shape, after.dtype) == (before.shape, before.dtype) and is_cleaner(after, before)
    assert [card.image for card in new.cards[: len(old)]] == [card.image for card in old.cards]
    assert "ungrain strength=1.0" in new["HISTORY"]
    assert "already done" in command("denoise", "a.fits")[2] and "ungrain made" in command("denoise", ".")[2]


def test_fits_extensions_come_out_whole_with_true_checksums(command):
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1, 2])])
    images = [fits.ImageHDU(counts(dtype="f4"), sky_header(), name) for name in ("SCI", "ERR", "DQ")]
    others = [table, fits.ImageHDU(counts(3)), fits.ImageHDU(np.arange(5.0))]
    fits.HDUList([fits.PrimaryHDU(), *images, *others]).writeto("a.fits", checksum=True)
    status, _, errors = command("denoise", "a.fits")
    assert status == 0 and "ERR extension is copied" in errors
    with fits.open("a.fits") as before, fits.open("a.denoised.fits", checksum=True) as after:
        assert [hdu.verify_checksum() for hdu in after] == [1] * 7
        assert all(is_cleaner(after[index].data, before[index].data) for index in (1, 5))
        assert all(np.array_equal(after[index].data, before[index].data) for index in (2, 3, 4, 6))


@pytest.mark.parametrize(("dtype", "method"), [("u2", "RICE_1"), ("i4", "HCOMPRESS_1"), ("f4", "RICE_1")])
def test_compressed_fits_stays_compressed(command, dtype, method):
    packed = fits.CompImageHDU(counts(2, dtype=dtype), sky_header(), "SCI", compression_type=method)
    fits.HDUList([fits.PrimaryHDU(), packed]).writeto("a.fits.fz", checksum=True)
    assert command("denoise", "a.fits.fz", "-o", "b.fits")[0] == 0
    assert command("denoise", "a.fits.fz", "-o", "c.fits", "--strength", 0)[0] == 0
    with fits.open("a.fits.fz") as before, fits.open("b.fits", checksum=True) as after:
        assert isinstance(after[1], fits.CompImageHDU) and after[1].data.dtype == before[1].data.dtype
        assert is_cleaner(after[1].data, before[1].data)
        assert fits.HeaderDiff(before[1].header, after[1].header, ignore_keywords=["*SUM"]).identical
        np.testing.assert_array_equal(fits.getdata("c.fits"), before[1].data)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_scaled_fits_keeps_its_units_and_blanks(command, kind):
    hdu = kind(counts(dtype="i2"))
    hdu.data[10:20, 10:20] = -32768
    hdu.header.update(BSCALE=0.01, BZERO=5.0, BLANK=-32768)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto("a.fits")
    record = json.loads(command("denoise", "a.fits", "--json")[1])
    before, after = fits.getdata("a.fits"), fits.getdata("a.denoised.fits")
    known = np.isfinite(before)
    assert known.sum() == known.size - 100 and np.array_equal(np.isfinite(after), known)
    assert is_cleaner(after[known], before[known], 5 + 0.01 * LIGHT[known])
    assert record["sigma"]["rms"] == pytest.approx(0.01 * np.sqrt(LIGHT.mean()), rel=0.2)


def test_a_colour_mosaic_keeps_its_colours(command):
    light = np.tile([[400.0, 450], [450, 380]], (32, 32))
    frame = np.random.default_rng(0).poisson(light).astype("u2")
    fits.writeto("a.fits", frame, fits.Header({"BAYERPAT": "RGGB"}))
    command("denoise", "a.fits")
    assert (fits.getdata("a.denoised.fits") - light).std() < 0.3 * (frame - light).std()


@pytest.mark.parametrize("length", [500, 4000, 14500, 20000])
def test_cut_off_fits_is_refused(command, length):
    fits.HDUList([fits.PrimaryHDU(counts(dtype="f4")), fits.ImageHDU(counts())]).writeto("a.fits")
    Path("a.fits").write_bytes(Path("a.fits").read_bytes()[:length])
    status, _, errors = command("denoise", "a.fits")
    assert status == 1 and ("cut off" in errors or "damaged" in errors) and not Path("a.denoised.fits").exists()


def test_fits_converts_to_tiff_but_not_back(command):
    fits.writeto("a.fits", counts(2))
    assert "Not kept: the FITS headers" in command("denoise", "a.fits", "-o", "b.tif", "--strength", 0)[2]
    np.testing.assert_array_equal(tifffile.imread("b.tif"), counts(2))
    tifffile.imwrite("c.tif", counts())
    assert "only a FITS file" in command("denoise", "c.tif", "-o", "c.fits")[2]


def test_evaluate_takes_every_plane_and_a_reference_of_another_dtype(command):
    for side in ("noisy", "clean"):
        Path(side).mkdir()
    fits.writeto("noisy/a.fits", counts(3))
    tifffile.imwrite("clean/a.tif", np.stack([LIGHT] * 3).astype("f4"), photometric="minisblack")
    assert command("evaluate", ".", "--json", "scores.json")[0] == 0
    (scores,) = json.loads(Path("scores.json").read_text())["sets"]
    assert scores["count"] == 3 and scores["psnr"] > scores["input_psnr"] + 4
    assert scores["input_psnr"] == pytest.approx(10 * np.log10(1023**2 / LIGHT.mean()), abs=0.3)


def test_a_blank_card_keeps_a_faint_mean_and_converts_to_nan(command):
    frame = np.random.default_rng(0).poisson(2.4, (96, 96)).astype("i2")
    frame[0, 0] = -32768
    fits.writeto("a.fits", frame, fits.Header({"BLANK": -32768}))
    command("denoise", "a.fits")
    assert np.nanmean(fits.getdata("a.denoised.fits")) == pytest.approx(2.4, rel=0.03)
    command("denoise", "a.fits", "-o", "b.tif", "--strength", 0)
    np.testing.assert_array_equal(tifffile.imread("b.tif"), fits.getdata("a.fits"))


@pytest.mark.parametrize(("first", "other"), [("SCI", "ANYTHING"), ("IMAGE", "PIXELDQ"), ("IMAGE", "SEGMAP")])
def test_flags_and_labels_are_not_denoised(command, first, other):
    fits.HDUList([fits.PrimaryHDU(), *(fits.ImageHDU(counts(), name=name) for name in (first, other))]).writeto(
        "a.fits"
    )
    command("denoise", "a.fits")
    assert is_cleaner(fits.getdata("a.denoised.fits", first), counts())
    np.testing.assert_array_equal(fits.getdata("a.denoised.fits", other), counts())


def test_ome_xml_never_leads_a_reader_to_noisy_planes(command):
    def write(name, *names):
        planes = "".join(
            f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{each}">urn:uuid:{each}</UUID></TiffData>'
            for z, each in enumerate(names)
        )
        xml = f'<OME xmlns="http://www.openmicroscopy.org/" UUID="urn:uuid:{name}"><Pixels>{planes}</Pixels></OME>'
        tifffile.imwrite(name, counts(), description=xml, metadata=None)

    write("one.tif", "one.tif")
    command("denoise", "one.tif")
    assert 'FileName="one.denoised.tif"' in tifffile.tiffcomment("one.denoised.tif")
    command("denoise", "one.tif", "-o", "elsewhere/other.tif")
    assert tifffile.tiffcomment("elsewhere/other.tif") == tifffile.tiffcomment("one.tif")
    for name in ("a.tif", "b.tif"):
        write(name, "a.tif", "b.tif")
    assert "give -o FOLDER" in command("denoise", "a.tif")[2]
    assert command("denoise", "a.tif", "b.tif", "-o", "out")[0] == 0


def test_the_map_has_every_data_channel(command):
    tifffile.imwrite("a.tif", np.moveaxis(counts(3), 0, 2), photometric="minisblack", planarconfig="contig")
    command("denoise", "a.tif", "--noise-map")
    assert tifffile.imread("a.denoised.tif.sigma.tif").shape == (*LIGHT.shape, 3)


def test_transfer_gives_every_plane_the_same_level(command):
    stack = np.full((5, 64, 64), 1500, "u2")
    stack[:, 0, 0] = 1500, 1500, 1500, 1500, 20_000
    tifffile.imwrite("a.tif", stack)
    command("transfer", "a.tif", "-o", "b.tif", "--sigma", 1)
    assert tifffile.imread("b.tif")[:, 20:].std((1, 2)) == pytest.approx([257] * 5, rel=0.1)
