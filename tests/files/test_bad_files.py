import contextlib
import errno
import io
import logging
import struct
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from files.support import RECORD, camera_exif, chunk, encoded, packet, process, scene
from hypothesis import given, settings
from hypothesis import strategies as st

from ungrain import files
from ungrain.errors import FileError


def tiff(pixels, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


METADATA = {"exif": camera_exif(), "xmp": packet()}
GOOD = {
    "a.jpg": encoded(scene(), "JPEG", **METADATA),
    "progressive.jpg": encoded(scene(), "JPEG", progressive=True),
    "a.png": encoded(scene(), "PNG", exif=camera_exif()),
    "a.webp": encoded(scene(), "WEBP", **METADATA),
    "a.tif": tiff(scene(), compression="lzw", tile=(16, 16)),
    "pages.tif": tiff(np.stack([scene(1)] * 5), compression="zlib"),
    "a.avif": encoded(scene(), "AVIF", speed=10),
    "a.jxl": imagecodecs.jpegxl_encode(scene(), effort=1),
}


@pytest.mark.parametrize("name", GOOD)
def test_a_cut_anywhere_is_refused(save, capfd, caplog, name):
    data = GOOD[name]
    for length in [*range(20, len(data), len(data) // 23), len(data) - 1]:
        with pytest.raises(FileError, match="cut off"):
            files.read(save(name, data[:length]))
    assert capfd.readouterr().err == caplog.text == ""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"[.ShellClassInfo]", "not a picture"),
        (b"SIMPLE  =                    T".ljust(2880), "FITS data is damaged"),
        (GOOD["a.png"][:-40] + bytes(8) + GOOD["a.png"][-32:], "damaged"),
    ],
    ids=["empty", "text", "fits", "checksum"],
)
def test_the_cause_is_named(save, data, cause):
    source = save("secret.jpg", data)
    with pytest.raises(FileError, match=cause) as caught:
        files.read(source)
    assert "secret" not in str(caught.value)
    assert files.read_record(source) is None
    assert files.output_suffix(source) == ".jpg"


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        files.read(tmp_path / "a.jpg")
    assert files.read_record(tmp_path / "a.jpg") is None


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(GOOD)), st.integers(0, 700), st.binary(min_size=1, max_size=2))
def test_damage_gives_a_result_or_a_file_error(tmp_path_factory, name, position, damage):
    source = tmp_path_factory.getbasetemp() / f"damaged-{name}"
    source.write_bytes(GOOD[name][:position] + damage + GOOD[name][position + len(damage) :])
    with contextlib.suppress(FileError):
        assert files.read_record(process(source)[0]) == RECORD


def oversized(name):
    data = bytearray(GOOD[name])
    if name == "progressive.jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc2") + 5, 60000, 60000)
    elif name == "a.png":
        data[8:33] = chunk(b"IHDR", struct.pack(">II", 60000, 60000) + data[24:29])
    elif name == "a.tif":
        for entry in (10, 22):
            struct.pack_into("<I", data, entry + 8, 60000)
    elif name == "a.webp":
        data[24:30] = (59999).to_bytes(3, "little") * 2
    elif name == "a.avif":
        struct.pack_into(">II", data, data.index(b"ispe") + 8, 60000, 60000)
    else:  # An 18-bit height, a square aspect, and default metadata.
        data = b"\xff\x0a" + (2 << 1 | 59999 << 3 | 1 << 21 | 3 << 24).to_bytes(64, "little")
    return data


@pytest.mark.parametrize("name", ["progressive.jpg", "a.png", "a.tif", "a.webp", "a.avif", "a.jxl"])
def test_a_header_past_the_limit_is_refused_before_allocation(save, name):
    source = save(name, oversized(name))
    tracemalloc.start()
    with pytest.raises(FileError, match="60000 x 60000 is over the limit"):
        files.read(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 << 20


def test_pages_count_together(save, monkeypatch):
    monkeypatch.setattr(files.limits, "MAX_TOTAL_PIXELS", 4 * 40 * 52)
    with pytest.raises(FileError, match="together"):
        files.read(save("a.tif", GOOD["pages.tif"]))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("format", sorted(set(files.WRITABLE.values()) - {"FITS"}))
def test_a_full_disk_is_an_os_error(save, format):
    with pytest.raises(OSError) as caught:
        files.write(files.read(save("a.jpg", GOOD["a.jpg"])), Path("/dev/full"), format, RECORD)
    assert caught.value.errno == errno.ENOSPC


def test_threads_get_the_same_results(save):
    sources = [save(f"{index}{name}", data) for index, (name, data) in enumerate([*GOOD.items()] * 2)]
    alone = [process(source)[0].read_bytes() for source in sources]
    with ThreadPoolExecutor(4) as pool:
        assert [output.read_bytes() for output, _ in pool.map(process, sources)] == alone


def test_the_host_still_hears_the_codecs(save, caplog):
    process(save("a.tif", GOOD["a.tif"]))
    logging.getLogger("tifffile").warning("the host's own file")
    assert "the host's own file" in caplog.text


def test_importing_loads_no_codec():
    code = (
        "import sys, ungrain.files; print({'PIL', 'imagecodecs', 'tifffile', 'rawpy', 'pillow_heif'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
