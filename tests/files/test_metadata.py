import io
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from files.support import (
    CAMERA_TAGS,
    ICC,
    IPTC,
    RECORD,
    THUMBNAIL,
    blur,
    camera_exif,
    chunk,
    decoded,
    encoded,
    error,
    exiftool,
    mentions,
    packet,
    png,
    process,
    scene,
    segment,
    with_segments,
)
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from ungrain import files
from ungrain.errors import FileError
from ungrain.files.metadata import xmp

SUFFIXES = (".jpg", ".png", ".tif", ".webp")


def resource(code, data):
    return b"8BIM" + struct.pack(">HHI", code, 0, len(data)) + data + bytes(len(data) % 2)


def camera_jpeg(order="<"):
    thumbnails = "<xmp:Thumbnails><rdf:Alt><rdf:li>noisy preview</rdf:li></rdf:Alt></xmp:Thumbnails>"
    options = {"exif": camera_exif(order), "xmp": packet(elements=thumbnails), "icc_profile": ICC, "dpi": (300, 300)}
    photoshop = b"Photoshop 3.0\0" + resource(1036, bytes(28) + THUMBNAIL) + resource(1028, IPTC)
    return with_segments(encoded(scene(), "JPEG", **options), segment(0xED, photoshop))


@pytest.mark.parametrize("order", "<>")
def test_everything_survives_every_pair_of_formats(save, order):
    source = save("a.jpg", camera_jpeg(order))
    outputs = []
    for first in SUFFIXES:
        middle, notes = process(source, suffix=first)
        assert notes == (["Not kept: the IPTC data."] if first == ".webp" else [])
        for second in SUFFIXES:
            output = process(middle, blur, second)[0]
            outputs.append(output.rename(output.with_name(first[1:] + second)))
    for output, tags in zip(outputs, exiftool(*outputs), strict=True):
        assert tags.items() >= {**CAMERA_TAGS, "IFD0:Orientation": 6, "XMP-xmp:Rating": 4}.items(), output.name
        assert tags["XMP-ungrain:Settings"] == RECORD["settings"]
        assert "ExifTool:Warning" not in tags
        assert tags.get("IPTC:City") == (None if "webp" in output.name else "Oslo")
        per_inch = (
            tags.get("JFIF:XResolution") or tags.get("IFD0:XResolution") or tags["PNG-pHYs:PixelsPerUnitX"] / 39.37
        )
        assert per_inch == pytest.approx(300, abs=0.1)
        assert THUMBNAIL[-100:] not in output.read_bytes()
        assert b"noisy preview" not in output.read_bytes()
        assert not any(name.startswith("IFD1:") for name in tags)
        assert files.read(output).frames[0].pixels.shape == (40, 52, 3)
        with Image.open(output) as image:
            assert image.info["icc_profile"] == ICC


def test_a_maker_note_after_the_pixels_of_a_tiff(tmp_path, save):
    tifffile.imwrite(tmp_path / "a.tif", scene(size=(200, 200)), compression="zlib")
    exiftool(tmp_path / "a.tif")
    data = bytearray((tmp_path / "a.tif").read_bytes())
    data += bytes(len(data) % 2)
    at = len(data)
    data += struct.pack("<HHHIII", 1, 37500, 7, 27, at + 18, 0) + struct.pack("<HHHIII", 1, 9, 2, 9, at + 36, 0)
    data += b"Jane Doe\0Canon\0"
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:  # Two tags that can be spared give up their places.
        make, exif = (tiff.pages.first.tags[name].offset for name in ("ImageDescription", "Software"))
    struct.pack_into("<HHII", data, make, 271, 2, 6, at + 45)
    struct.pack_into("<HHII", data, exif, 34665, 4, 1, at)
    source = save("b.tif", data)
    output, notes = process(source, blur)
    assert [tags["Canon:OwnerName"] for tags in exiftool(source, output)] == ["Jane Doe"] * 2
    assert notes == []
    assert mentions(process(source, suffix=".jpg")[1], "maker note")


def test_exif_stored_as_png_text(save):
    block = camera_exif()
    text = f"Raw profile type exif\0\nexif\n{len(block):8}\n{block.hex()}\n".encode()
    (tags,) = exiftool(process(save("a.png", png(scene(), 8, 2, chunk(b"tEXt", text))))[0])
    assert tags.items() >= CAMERA_TAGS.items()


def test_damaged_metadata_does_not_stop_the_picture(save):
    output, notes = process(save("a.jpg", encoded(scene(), "JPEG", exif=b"Exif\0\0nonsense", xmp=b"<broken")))
    assert b"Exif\0\0nonsense" in output.read_bytes()
    assert mentions(notes, "XMP")
    assert files.read_record(output) == RECORD


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_record_replaces_the_last(save, suffix):
    source = save("a.jpg", camera_jpeg())
    assert files.read_record(source) is None
    output, _ = process(process(source, suffix=suffix)[0], record={"digest": "abc"})
    assert files.read_record(output) == {"digest": "abc"}
    assert output.read_bytes().count(xmp.NAMESPACE) == 1


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(), max_size=20))
@example("\\u0041 \udc80 &amp; </ungrain:value> ungrain:other='x'")
def test_any_text_can_be_recorded(text):
    result = xmp.with_record(packet(), {"value": text})
    ElementTree.fromstring(result)
    assert xmp.record_of(result) == {"value": text}
    assert xmp.with_record(result, {}) == packet()


def test_a_record_that_an_editor_rewrote_as_attributes():
    edited = packet(f'xmlns:u="{xmp.NAMESPACE.decode()}" u:version="1 &amp; 2"')
    assert xmp.record_of(edited) == {"version": "1 & 2"}
    assert xmp.record_of(xmp.with_record(edited, {"digest": "a"})) == {"digest": "a"}


@pytest.mark.parametrize(
    ("pixels", "options", "words"),
    [
        (scene(3, np.uint16), {}, "16-bit"),
        (scene(3, np.float32), {}, "floating-point"),
        (scene(7), {"planarconfig": "contig", "extrasamples": [0] * 4}, "extra channels"),
        (np.stack([scene()] * 2), {}, "1 of the 2 images"),
        (np.dstack([scene(), np.full((40, 52), 255, np.uint8)]), {}, "transparency"),
    ],
)
def test_conversion_keeps_the_look_and_names_the_loss(tmp_path, pixels, options, words):
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", **options)
    output, notes = process(tmp_path / "a.tif", suffix=".jpg")
    assert mentions(notes, words)
    assert error(decoded(output), scene(noise=0)) < 9


@pytest.mark.parametrize(
    ("pixel", "options", "expected"),
    [
        ((0, 255, 255, 0), {"photometric": "separated"}, (255, 0, 0)),
        ((128, 0, 0), {"photometric": "cielab"}, (119, 119, 119)),
        ((64, 32, 0, 128), {"photometric": "rgb", "extrasamples": [1]}, (128, 64, 0, 128)),
        ((55, 9), {"photometric": "miniswhite", "extrasamples": [2]}, (200, 9)),
    ],
)
def test_conversion_of_other_meanings_to_png(tmp_path, pixel, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", np.full((8, 8, len(pixel)), pixel, np.uint8), **options)
    assert decoded(process(tmp_path / "a.tif", suffix=".png")[0])[0, 0] == pytest.approx(expected, abs=1)


def test_cmyk_keeps_its_inks_between_jpeg_and_tiff(save):
    source = save("a.jpg", encoded(scene(4), "JPEG", "CMYK"))
    tiff, _ = process(source, suffix=".tif")
    assert np.array_equal(tifffile.imread(tiff), decoded(source))
    assert error(decoded(process(tiff, suffix=".jpg")[0]), decoded(source)) < 2


@pytest.mark.parametrize(("suffix", "kind"), [(".tif", 2), (".tif", 0), (".webp", 0)])
def test_png_gamma_shows_the_same_in_another_format(save, suffix, kind):
    source = save("a.png", png(np.full((8, 8, kind + 1), 55), 8, kind, chunk(b"gAMA", struct.pack(">I", 100_000))))
    with Image.open(process(source, suffix=suffix)[0]) as image:
        profile = io.BytesIO(image.info.get("icc_profile") or ICC)
        srgb = ImageCms.profileToProfile(image, profile, io.BytesIO(ICC), outputMode="RGB")
    assert srgb.getpixel((0, 0)) == pytest.approx((128, 128, 128), abs=2)


def test_a_picture_too_wide_for_the_target(save):
    with pytest.raises(FileError, match="16383"):
        process(save("a.png", encoded(np.zeros((1, 20000), np.uint8), "PNG")), suffix=".webp")
