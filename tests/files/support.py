"""Pictures, metadata and stand-in denoisers for the tests of the file layer."""

import io
import json
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from ungrain import files

RECORD = {"version": "1.0", "settings": 'strength="0.5" <&> é'}
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IPTC = b"\x1c\x02\x00\x00\x02\x00\x04\x1c\x02\x5a\x00\x04Oslo"
RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'


def packet(attributes="", elements=""):
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {RDF}><rdf:Description rdf:about="" '
        f'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" {attributes}>{elements}'
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def scene(channels=3, dtype=np.uint8, white=None, noise=0.03, size=(40, 52)):
    """Smooth shading with seeded noise, which is the same for any dtype."""
    y, x = np.mgrid[: size[0], : size[1]]
    values = np.dstack([0.5 + 0.25 * np.sin(x / 19 + y / 23 + phase) for phase in range(channels)])
    values = np.clip(values + np.random.default_rng(0).normal(0, noise, values.shape), 0, 1).squeeze()
    if np.dtype(dtype).kind == "f":
        return (values * (white or 1)).astype(dtype)
    return np.rint(values * (white or np.iinfo(dtype).max)).astype(dtype)


def identity(pixels, *, white):
    return pixels


def blur(pixels, *, white):
    """A 3 x 3 mean that treats alpha and non-finite pixels as the real denoiser does."""
    samples = np.atleast_3d(pixels)
    assert samples.shape[2] <= 4
    count = 1 if samples.shape[2] < 3 else 3
    colour = samples[..., :count].astype(float)
    seen = np.isfinite(colour) & (samples[..., count:] > 0).all(axis=2, keepdims=True)

    def total(values):
        padded = np.pad(values, ((1, 1), (1, 1), (0, 0)))
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1)).sum(axis=(3, 4))

    mean = total(np.where(seen, colour, 0)) / np.maximum(total(seen), 1)
    result = samples.copy()
    result[..., :count] = np.where(seen, mean if samples.dtype.kind == "f" else np.rint(mean), colour)
    return result.reshape(pixels.shape)


def error(first, second):
    return float(np.sqrt(np.mean((np.asarray(first, float) - np.asarray(second, float)) ** 2)))


def process(source, denoise=identity, suffix=None, record=RECORD):
    """Run a file through the whole layer. Returns the output's path and the notes."""
    output = source.with_name(f"{source.stem}-out{suffix or files.output_suffix(source)}")
    picture = files.transform(files.read(source), denoise)
    return output, files.write(picture, output, files.WRITABLE[suffix] if suffix else None, record)


def pixels_of(path):
    return files.read(path).frames[0].pixels


def mentions(notes, words):
    return any(words in note for note in notes)


def exiftool(*paths, options=()):
    """The tags of each file, as ExifTool reads them."""
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool, the independent reader of metadata, is not on PATH")
    command = ["exiftool", "-j", "-a", "-G1", "-n", "--System:all", "--Composite:all", *options, *map(str, paths)]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def encoded(pixels, format, mode=None, **options):
    stream = io.BytesIO()
    image = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()) if mode else Image.fromarray(pixels)
    image.save(stream, format, **options)
    return stream.getvalue()


def decoded(source):
    with Image.open(source) as image:
        return np.asarray(image)


THUMBNAIL = encoded(scene(size=(12, 16)), "JPEG")


def camera_exif(order="<", orientation=6):
    """EXIF with GPS, a thumbnail, and a Canon maker note, whose offsets count from the start of the block."""
    block = bytearray(700)

    def table(offset, entries, following=0):
        data = struct.pack(order + "H", len(entries))
        for code, kind, count, value in entries:
            data += struct.pack(order + ("HHIH2x" if kind == 3 else "HHII"), code, kind, count, value)
        put(offset, data + struct.pack(order + "I", following))

    def put(offset, data):
        block[offset : offset + len(data)] = data

    put(0, (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8))
    table(8, [(271, 2, 6, 100), (274, 3, 1, orientation), (34665, 4, 1, 200), (34853, 4, 1, 300)], following=600)
    put(100, b"Canon\0")
    table(200, [(34855, 3, 1, 6400), (37500, 7, 60, 400)])
    table(300, [(6, 5, 1, 340)])
    put(340, struct.pack(order + "II", 123, 1))
    table(400, [(6, 2, 12, 430), (9, 2, 9, 444)])
    put(430, b"IMG:Example\0\0\0Jane Doe\0")
    table(600, [(259, 3, 1, 6), (513, 4, 1, 700), (514, 4, 1, len(THUMBNAIL))])
    return b"Exif\0\0" + bytes(block) + THUMBNAIL


CAMERA_TAGS = {
    "IFD0:Make": "Canon",
    "ExifIFD:ISO": 6400,
    "GPS:GPSAltitude": 123,
    "Canon:CanonImageType": "IMG:Example",
    "Canon:OwnerName": "Jane Doe",
}


def segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def with_segments(jpeg, *segments):
    return jpeg[:2] + b"".join(segments) + jpeg[2:]


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(samples, bits, kind, *chunks, interlaced=False):
    """A PNG of any kind, made without a PNG library."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    data = b""
    for top, left, down, across in passes if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::down, left::across]:
            digits = row.reshape(-1, 1).astype(int) >> np.arange(bits)[::-1] & 1
            data += b"\0" + np.packbits(digits).tobytes() if row.size else b""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *samples.shape[1::-1], bits, kind, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IDAT", zlib.compress(data)) + chunk(b"IEND", b"")


def box(name, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + name + b"".join(parts)
