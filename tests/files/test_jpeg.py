import io
import struct

import imagecodecs
import numpy as np
import pytest
from files.support import (
    RECORD,
    blur,
    decoded,
    encoded,
    error,
    exiftool,
    mentions,
    packet,
    pixels_of,
    process,
    scene,
    segment,
    with_segments,
)
from PIL import Image

from ungrain import files
from ungrain.errors import FileError

GAIN_MAP_XMP = packet('xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"')
GAIN_MAP = encoded(scene(1, size=(10, 13)), "JPEG", xmp=GAIN_MAP_XMP)


def multi_picture(first, *others):
    """A JPEG followed by further images, each given with its MPF type."""
    size = 4 + 4 + 50 + 16 * (1 + len(others))
    entries, position = struct.pack(">IIIHH", 0x030000, len(first) + size, 0, 0, 0), len(first) + size
    for kind, image in others:
        entries += struct.pack(">IIIHH", kind, len(image), position - 10, 0, 0)
        position += len(image)
    table = struct.pack(">HHHI4sHHII", 3, 0xB000, 7, 4, b"0100", 0xB001, 4, 1, 1 + len(others))
    table += struct.pack(">HHIII", 0xB002, 7, len(entries), 50, 0)
    index = segment(0xE2, b"MPF\0MM\0*\0\0\0\x08" + table + entries)
    return with_segments(first, index) + b"".join(image for _, image in others)


def coding(path):
    with Image.open(path) as image:
        steps = [image.quantization[table] for *_, table in image.layer]
        return image.mode, "progressive" in image.info, [layer[1:3] for layer in image.layer], np.array(steps)


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (3, {"quality": 40}),
        (3, {"quality": 98, "subsampling": 0}),
        (3, {"quality": 100, "subsampling": 1}),
        (3, {"qtables": [[2] * 64, [3] * 64]}),
        (3, {"progressive": True}),
        (3, {"keep_rgb": True, "quality": 97}),
        (3, {"restart_marker_rows": 1}),
        (1, {"quality": 97}),
        (1, {"progressive": True}),
        (4, {"mode": "CMYK", "quality": 96}),
        (4, {"mode": "CMYK", "progressive": True}),
    ],
)
def test_stays_its_own_kind_and_is_never_coarser(save, channels, options):
    source = save("a.jpg", encoded(scene(channels), "JPEG", **options))
    output, notes = process(source)
    *kind, steps = coding(source)
    *new_kind, new_steps = coding(output)
    assert new_kind == kind
    assert (new_steps <= steps).all()
    assert error(decoded(output), decoded(source)) < 2.5
    assert notes == []


def test_cmyk_is_denoised_in_all_four_inks(save):
    source = save("a.jpg", encoded(scene(4), "JPEG", "CMYK", quality=98))
    result, clean = decoded(process(source, blur)[0]), scene(4, noise=0)
    assert all(error(result[..., ink], clean[..., ink]) < 4 for ink in range(4))


@pytest.mark.parametrize(("white", "options"), [(4095, {"bitspersample": 12}), (255, {"lossless": True})])
def test_deep_and_lossless_jpeg_become_tiff(save, white, options):
    source = save("a.jpg", imagecodecs.jpeg8_encode(scene(1, np.min_scalar_type(white), white), **options))
    output, notes = process(source)
    assert output.suffix == ".tif"
    assert mentions(notes, "lossless TIFF")
    result = pixels_of(output)
    assert np.array_equal(np.rint(result * (white / np.iinfo(result.dtype).max)), pixels_of(source))


def test_gain_map_and_video_are_kept_and_the_preview_dropped(save):
    preview, video = encoded(scene(size=(20, 26)), "JPEG"), b"\0\0\0\x18ftypmp42 a motion photo"
    first = encoded(scene(), "JPEG", xmp=GAIN_MAP_XMP)
    output, notes = process(save("a.jpg", multi_picture(first, (0x010001, preview), (0, GAIN_MAP)) + video), blur)
    data = output.read_bytes()
    assert data.endswith(GAIN_MAP + video)
    assert preview not in data
    assert notes == []
    (tags,) = exiftool(output)
    assert tags["MPF0:NumberOfImages"] == 2
    assert tags["MPImage2:MPImageStart"] == tags["MPImage1:MPImageLength"] == data.index(GAIN_MAP)
    assert tags["MPImage2:MPImageLength"] == len(GAIN_MAP)
    assert "XMP-hdrgm:Version" in tags


def test_ultra_hdr_shows_the_same_highlights(save):
    light = np.dstack([scene(3, np.float16, 4, noise=0, size=(48, 64)), np.ones((48, 64), np.float16)])
    source = save("a.jpg", imagecodecs.ultrahdr_encode(light))
    before, after = (imagecodecs.ultrahdr_decode(path.read_bytes()) for path in (source, process(source)[0]))
    assert after.max() > 2
    assert error(after, before) < 0.05


def test_a_lost_gain_map_is_named_and_no_longer_announced(save):
    source = save("a.jpg", multi_picture(encoded(scene(), "JPEG", xmp=GAIN_MAP_XMP), (0, GAIN_MAP)))
    output, notes = process(source, suffix=".png")
    assert mentions(notes, "HDR gain map")
    assert b"hdrgm:Version" not in output.read_bytes()


def test_both_views_of_a_stereo_pair_are_denoised(save):
    left, right = (encoded(view, "JPEG", quality=98, subsampling=0) for view in (scene(), scene()[::-1]))
    output, _ = process(save("a.mpo", multi_picture(left, (0x020002, right))), blur)
    with Image.open(output) as image:
        assert error(image, scene(noise=0)) < 4
        image.seek(1)
        assert error(image, scene(noise=0)[::-1]) < 4


def test_a_cut_in_the_gain_map_is_noticed(save):
    with pytest.raises(FileError, match="cut off"):
        files.read(save("a.jpg", multi_picture(encoded(scene(), "JPEG"), (0, GAIN_MAP))[:-50]))


def test_an_index_left_behind_by_an_editor_is_dropped(save):
    data = multi_picture(encoded(scene(), "JPEG"), (0, GAIN_MAP)).removesuffix(GAIN_MAP)
    output, notes = process(save("a.jpg", data))
    assert b"MPF\0" not in output.read_bytes()
    assert mentions(notes, "missing from the input")


def test_comments_and_unknown_segments_are_kept(save):
    extras = [segment(0xFE, b"a comment"), segment(0xE5, b"Maker\0\xff\xd9data")]
    source = save("a.jpg", with_segments(encoded(scene(), "JPEG"), *extras))
    assert all(extra in process(source)[0].read_bytes() for extra in extras)
    assert mentions(process(source, suffix=".tif")[1], "comment")


def test_blocks_larger_than_a_segment(save):
    label, icc = "x" * 150_000, bytes(range(256)) * 600
    source = save("a.webp", encoded(scene(), "WEBP", xmp=packet(f'xmp:Label="{label}"'), icc_profile=icc))
    first, _ = process(source, suffix=".jpg")
    second, _ = process(first)
    third, _ = process(second, suffix=".webp")
    for path, tags in zip((first, second, third), exiftool(first, second, third), strict=True):
        assert tags["XMP-xmp:Label"] == label
        assert files.read_record(path) == RECORD
        with Image.open(io.BytesIO(path.read_bytes())) as image:
            assert image.info["icc_profile"] == icc
