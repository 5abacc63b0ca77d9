"""AVIF, HEIC, JPEG XL and camera RAW, which come out in a lossless format."""

import io
import shutil
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from files.support import (
    CAMERA_TAGS,
    ICC,
    IPTC,
    box,
    camera_exif,
    decoded,
    encoded,
    error,
    exiftool,
    mentions,
    packet,
    pixels_of,
    process,
    scene,
)
from PIL import Image, ImageOps

from ungrain import files
from ungrain.errors import FileError
from ungrain.files.formats import raw
from ungrain.files.formats.heif import items


def upright(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image))


def heic(*images, **options):
    pillow_heif = pytest.importorskip("pillow_heif", reason="needs the heic extra")
    file, stream = pillow_heif.HeifFile(), io.BytesIO()
    for mode, pixels in images:
        file.add_frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    file.save(stream, quality=90, enc_params={"preset": "ultrafast"}, **options)
    return stream.getvalue()


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_keeps_its_depth_and_hdr_tags(save, bits):
    white = 2**bits - 1
    data = imagecodecs.avif_encode(
        scene(3, np.uint16, white), 90, bitspersample=bits, speed=10, primaries=9, transfer=16
    )
    source = save("a.avif", data)
    assert files.read(source).frames[0].white == white
    output, notes = process(source)
    assert output.suffix == ".png"
    assert mentions(notes, "lossless PNG")
    assert b"cICP\x09\x10\x00\x01" in output.read_bytes()
    assert np.array_equal(pixels_of(output) >> (16 - bits), imagecodecs.avif_decode(data))
    assert mentions(process(source, suffix=".jpg")[1], "HDR tags")


def test_wide_gamut_tags_become_a_profile(save):
    source = save("a.avif", imagecodecs.avif_encode(scene(), 90, speed=10, primaries=12, transfer=13))
    (tags,) = exiftool(process(source, suffix=".jpg")[0])
    assert float(tags["ICC_Profile:RedMatrixColumn"].split()[0]) == pytest.approx(0.515, abs=0.002)  # Display P3.


@pytest.mark.parametrize("orientation", range(1, 9))
def test_avif_comes_out_the_same_way_up(save, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    source = save("a.avif", encoded(scene(noise=0), "AVIF", exif=exif, speed=10, subsampling="4:4:4"))
    assert error(upright(process(source)[0]), upright(source)) < 1


def test_avif_metadata(save):
    # Pillow would garble the maker note, so it is given a blank block of the same length to store.
    exif = camera_exif(orientation=1).removeprefix(b"Exif\0\0")
    blank = b"II*\0\x08".ljust(len(exif), b"\0")
    data = encoded(scene(4), "AVIF", exif=blank, xmp=packet(), icc_profile=ICC, speed=10).replace(blank, exif)
    output, _ = process(save("a.avif", data))
    assert exiftool(output)[0].items() >= {**CAMERA_TAGS, "XMP-xmp:Rating": 4}.items()
    with Image.open(output) as image:
        assert (image.mode, image.info["icc_profile"]) == ("RGBA", ICC)


def test_animations_are_refused_not_cut_to_one_frame(save):
    frames = np.stack([scene(), scene()[::-1]])
    with pytest.raises(FileError, match="sequences"):
        files.read(save("a.avif", imagecodecs.avif_encode(frames, speed=10)))
    with pytest.raises(FileError, match="animated"):
        files.read(save("a.jxl", imagecodecs.jpegxl_encode(frames, effort=1)))


def test_heic_is_turned_once_and_keeps_its_depth_and_metadata(save):
    pixels, iptc = scene(3, np.uint16, noise=0), {"type": "iptc", "content_type": "", "data": IPTC}
    light = {"max_content_light_level": 1000, "max_pic_average_light_level": 400}
    options = {"exif": camera_exif(), "xmp": packet(), "icc_profile": ICC, "metadata": [iptc]}
    output, _ = process(save("a.heic", heic(("RGB;16", pixels), content_light_level=light, **options)))
    assert error(pixels_of(output), np.rot90(pixels, -1)) < 600
    assert len(np.unique(pixels_of(output))) > 256
    assert b"cLLI" + struct.pack(">II", 10_000_000, 4_000_000) in output.read_bytes()
    expected = {**CAMERA_TAGS, "IFD0:Orientation": 1, "XMP-xmp:Rating": 4, "IPTC:City": "Oslo"}
    assert exiftool(output)[0].items() >= expected.items()


def test_heic_with_several_images_becomes_a_multi_page_tiff(save):
    output, _ = process(save("a.heic", heic(("RGB", scene()), ("L", scene(1, size=(64, 64))))))
    with tifffile.TiffFile(output) as tiff:
        assert [page.shape for page in tiff.pages] == [(40, 52, 3), (64, 64)]


def apple_heic(picture, gain_map):
    """A HEIC whose second image is an auxiliary gain map with its own XMP, as an iPhone writes it."""
    found, _ = items.parse(heic(("RGB", picture), ("L", gain_map)))
    first, second = found.values()
    second.properties.append((b"auxC", bytes(4) + b"urn:com:apple:photo:2020:aux:hdrgainmap\0"))
    description = packet('xmlns:HDRGainMap="http://ns.apple.com/HDRGainMap/1.0/" HDRGainMap:HDRGainMapVersion="65536"')
    contents = [first.data, second.data, description]
    kinds = [b"hvc1\0", b"hvc1\0", b"mime\0application/rdf+xml\0"]
    counts = len(first.properties), len(second.properties)
    head = box(b"ftyp", b"heic\0\0\0\0mif1heic") + box(b"mdat", *contents)
    places = [struct.pack(">3HII", n, 0, 1, head.index(data), len(data)) for n, data in enumerate(contents, 1)]
    links = bytes([0, 1, counts[0], *range(129, 129 + counts[0])])
    links += bytes([0, 2, counts[1], *range(129 + counts[0], 129 + sum(counts))])
    return head + box(
        b"meta",
        bytes(4),
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", bytes(5), b"\1"),
        box(b"iloc", bytes(4), b"\x44\0\0\3", *places),
        box(b"iinf", bytes(5), b"\3", *(box(b"infe", struct.pack(">B3xH2x", 2, n), k) for n, k in enumerate(kinds, 1))),
        box(b"iref", bytes(4), box(b"auxl", struct.pack(">3H", 2, 1, 1)), box(b"cdsc", struct.pack(">3H", 3, 1, 2))),
        box(
            b"iprp",
            box(b"ipco", *(box(*each) for each in first.properties + second.properties)),
            box(b"ipma", bytes(7), b"\2", links),
        ),
    )


def test_a_heic_gain_map_goes_into_a_jpeg_and_is_otherwise_named(save):
    gain_map = scene(1, noise=0, size=(64, 66))
    source = save("a.heic", apple_heic(scene(size=(128, 132)), gain_map))
    assert mentions(process(source)[1], "HDR gain map")
    output, notes = process(source, suffix=".jpg")
    assert notes == []
    attached = output.read_bytes()[exiftool(output)[0]["MPImage2:MPImageStart"] :]
    assert b"HDRGainMapVersion" in attached
    assert error(decoded(io.BytesIO(attached)), gain_map) < 2


@pytest.mark.parametrize(
    ("channels", "dtype", "suffix"),
    [(3, np.uint8, ".png"), (2, np.uint16, ".png"), (4, np.uint16, ".png"), (1, np.float32, ".tif"), (3, "f2", ".tif")],
)
def test_jpeg_xl_at_full_depth(save, channels, dtype, suffix):
    pixels = scene(channels, dtype)
    output, _ = process(save("a.jxl", imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1)))
    assert output.suffix == suffix
    assert pixels_of(output).dtype == dtype
    assert np.array_equal(pixels_of(output), pixels)


def test_jpeg_xl_states_its_white(save):
    pixels = scene(3, np.uint16, 4095)
    (frame,) = files.read(save("a.jxl", imagecodecs.jpegxl_encode(pixels, lossless=True, bitspersample=12))).frames
    assert frame.white == 4095
    assert np.array_equal(frame.pixels, pixels)


def test_jpeg_xl_keeps_its_profile_orientation_and_boxes(save):
    jpeg = encoded(scene(noise=0), "JPEG", exif=camera_exif(), xmp=packet(), icc_profile=ICC)
    output, _ = process(save("a.jxl", imagecodecs.jpegxl_encode_jpeg(jpeg)))
    assert error(upright(output), upright(io.BytesIO(jpeg))) < 2
    assert exiftool(output)[0].items() >= {**CAMERA_TAGS, "XMP-xmp:Rating": 4}.items()
    with Image.open(output) as image:
        assert image.info["icc_profile"] == ICC


@pytest.mark.skipif(not shutil.which("cjxl"), reason="only cjxl can make a lossy JPEG XL with a profile")
def test_lossy_jpeg_xl_comes_out_in_its_own_profile(save):
    ramp = np.linspace(0, 1, 256, dtype=np.float32)
    primaries = (0.7, 0.29, 1, 0.2, 0.72, 1, 0.14, 0.05, 1)
    icc = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, transferfunction=(ramp**1.6 + ramp**3) / 2
    )
    source = save("a.png", encoded(scene(noise=0), "PNG", icc_profile=icc))
    subprocess.run(["cjxl", "-d", "0.5", source, source.with_suffix(".jxl")], capture_output=True, check=True)
    with Image.open(process(source.with_suffix(".jxl"))[0]) as image:
        assert image.info["icc_profile"] == icc
        assert error(image, scene(noise=0)) < 3


def dng():
    """A noisy grey card on a Bayer sensor, held sideways."""
    mosaic = np.random.default_rng(0).normal(4000, 100, (64, 96)).astype(np.uint16)
    matrix = [part for value in (3241, -1537, -499, -969, 1876, 42, 56, -204, 1057) for part in (value, 1000)]
    tags = [
        (271, "s", 0, "Maker"),
        (274, "H", 1, 6),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50717, "H", 1, 16383),
        (50721, "2i", 9, matrix),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    stream = io.BytesIO()
    tifffile.imwrite(stream, mosaic, photometric="cfa", extratags=tags, metadata=None)
    return stream.getvalue()


def test_raw_is_developed_at_16_bits_with_its_noise(save):
    pytest.importorskip("rawpy", reason="needs the raw extra")
    output, notes = process(save("a.dng", dng()))
    assert output.suffix == ".tif"
    assert mentions(notes, "Developed")
    with tifffile.TiffFile(output) as tiff:
        page = tiff.pages.first
        assert (page.shape, page.dtype, page.tags[274].value, page.tags[271].value) == ((64, 96, 3), "u2", 6, "Maker")
        assert 50706 not in page.tags
        assert page.iccprofile
        assert page.asarray().mean() / 65535 == pytest.approx(0.531, abs=0.01)  # 4000 / 16383 under the sRGB curve.
        assert page.asarray().std() > 250
    with pytest.raises(FileError, match="cut off"):
        files.read(save("b.dng", dng()[:-500]))


def test_cr3_directories_are_joined_into_one_exif():
    main, details = Image.Exif(), Image.Exif()
    main[271], details[34855] = "Canon", 6400
    directories = box(b"CMT1", main.tobytes()[6:]) + box(b"CMT2", details.tobytes()[6:])
    metadata = raw._cr3_metadata(io.BytesIO(box(b"ftyp", b"crx ") + box(b"moov", directories)), [])
    joined = Image.Exif()
    joined.load(metadata.exif.to_block([]))
    assert (joined[271], joined.get_ifd(34665)[34855]) == ("Canon", 6400)


@pytest.mark.parametrize(("module", "extra"), [("pillow_heif", "heic"), ("rawpy", "raw")])
def test_a_missing_extra_gets_its_install_command(save, monkeypatch, module, extra):
    source = save("a.jpg", dng() if extra == "raw" else heic(("RGB", scene())))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FileError, match=rf"pip install .*\[{extra}\]"):
        files.read(source)
