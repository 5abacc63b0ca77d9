import struct

import imagecodecs
import numpy as np
import pytest
from files.support import blur, chunk, decoded, encoded, error, mentions, pixels_of, png, process, scene
from PIL import Image, ImageSequence

from ungrain import files

KINDS = [(0, 1, bits) for bits in (1, 2, 4, 8, 16)]
KINDS += [(kind, channels, bits) for kind, channels in ((2, 3), (4, 2), (6, 4)) for bits in (8, 16)]


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("kind", "channels", "bits"), KINDS)
def test_every_kind_of_png_keeps_its_depth_and_pixels(save, caplog, kind, channels, bits, interlaced):
    samples = scene(channels, np.uint16, 2**bits - 1, size=(19, 13))
    source = save("a.png", png(samples, bits, kind, interlaced=interlaced))
    output, _ = process(source)
    assert np.array_equal(pixels_of(source), samples)
    assert output.read_bytes()[24:26] == bytes((bits, kind))
    assert np.array_equal(pixels_of(output), samples)
    assert not caplog.records


def test_a_png_taller_than_one_band(save):
    pixels = scene(size=(900, 400))
    assert np.array_equal(decoded(process(save("a.png", encoded(pixels, "PNG", compress_level=0)))[0]), pixels)


def test_a_palette_becomes_rgb_with_its_transparency_and_background(save):
    chunks = chunk(b"PLTE", bytes(range(12))), chunk(b"tRNS", b"\x00\x80"), chunk(b"bKGD", b"\x02")
    output, notes = process(save("a.png", png(np.array([[0, 1, 2, 3]]), 2, 3, *chunks)))
    assert decoded(output).tolist() == [[[0, 1, 2, 0], [3, 4, 5, 128], [6, 7, 8, 255], [9, 10, 11, 255]]]
    assert chunk(b"bKGD", struct.pack(">3H", 6, 7, 8)) in output.read_bytes()
    assert mentions(notes, "palette")


def test_a_colour_key_neither_bleeds_nor_gains_pixels(save):
    samples = np.full((9, 9), 200)
    samples[:, :3] = 100
    samples[3:6, 5:8] = 99
    samples[4, 6] = 108  # The mean round this pixel is the key.
    source = save("a.png", png(samples, 8, 0, chunk(b"tRNS", struct.pack(">H", 100))))
    with Image.open(process(source, blur)[0]) as image:
        assert image.info["transparency"] == 100
        assert np.array_equal(np.asarray(image) == 100, samples == 100)
        assert (np.asarray(image)[:, 3] == 200).all()
    assert np.array_equal(decoded(process(source, suffix=".tif")[0])[..., 1] == 0, samples == 100)


def test_png_chunks_are_kept_unless_they_depend_on_the_pixels(save):
    kept = [
        chunk(b"gAMA", struct.pack(">I", 70000)),
        chunk(b"cICP", bytes((9, 16, 0, 1))),
        chunk(b"pHYs", struct.pack(">IIB", 1000, 2000, 1)),
        chunk(b"tEXt", b"Title\0Fjord"),
        chunk(b"prIv", b"safe to copy"),
    ]
    output, notes = process(save("a.png", png(scene(), 8, 2, *kept, chunk(b"caBX", b"signature"))))
    assert all(each in output.read_bytes() for each in kept)
    assert b"caBX" not in output.read_bytes()
    assert mentions(notes, "caBX")


@pytest.mark.parametrize(("format", "options"), [("PNG", {}), ("WEBP", {"lossless": True})])
def test_an_animation_keeps_its_frames_and_timing(save, format, options):
    frames = [scene(), scene(), scene()[::-1]]
    frames[1][10:20, 10:30] = 0
    others = [Image.fromarray(frame) for frame in frames[1:]]
    data = encoded(frames[0], format, save_all=True, append_images=others, duration=[40, 50, 60], loop=3, **options)
    source = save("a." + format.lower(), data)
    with Image.open(process(source)[0]) as image:
        shown = [(np.asarray(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(image)]
        assert image.info["loop"] == 3
    assert np.array_equal([pixels for pixels, _ in shown], frames)
    assert [duration for _, duration in shown] == [40, 50, 60]
    assert mentions(process(source, suffix=".tif")[1], "2 of the 3 images")


def test_lossless_webp_keeps_even_the_colour_under_transparent_pixels(save):
    pixels = scene(4)
    pixels[:10, :, 3] = 0
    output, _ = process(save("a.webp", encoded(pixels, "WEBP", lossless=True, exact=True)))
    assert np.array_equal(decoded(output), pixels)


def test_lossy_webp_is_visually_lossless_with_exact_alpha(save):
    source = save("a.webp", encoded(scene(4), "WEBP", quality=80))
    output, _ = process(source)
    assert b"VP8 " in output.read_bytes()
    assert error(decoded(output), decoded(source)) < 1.5
    assert np.array_equal(decoded(output)[..., 3], decoded(source)[..., 3])


def test_webp_turns_lossless_where_lossy_would_show(save):
    source = save("a.webp", encoded(scene(), "WEBP", quality=80))
    sharp = np.random.default_rng(0).integers(0, 256, (40, 52, 3), np.uint8)
    output, notes = process(source, lambda pixels, white: sharp)
    assert np.array_equal(decoded(output), sharp)
    assert mentions(notes, "lossless WebP")


def test_a_wrong_suffix_keeps_its_name_and_its_real_format(save):
    source = save("a.JPG", imagecodecs.png_encode(scene(3, np.uint16)))
    assert files.output_suffix(source) == ".JPG"
    assert np.array_equal(imagecodecs.png_decode(process(source)[0].read_bytes()), scene(3, np.uint16))
