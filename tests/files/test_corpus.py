"""Real files from public test suites, which are kept outside the repository."""

from pathlib import Path

import numpy as np
import pytest
from files.support import RECORD, error, exiftool, identity

from ungrain import files
from ungrain.errors import FileError

CORPUS = Path(__file__).parents[3] / "shared" / "data" / "formats"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not at ../shared/data/formats")

REFUSED = {
    "TSeries-camp-005_Cycle00001_Ch1_000001.ome.tif": "sibling",
}
# ExifTool's groups that describe a container or a thumbnail, and its tags that describe how pixels are stored.
CONTAINERS = ("SourceFile", "ExifTool", "File:", "QuickTime", "Meta:", "RIFF", "Jpeg2000", "IFD1", "MPImage", "Adobe:")
STORAGE = (
    "Strip",
    "TileOffsets",
    "TileByte",
    "Compression",
    "Predictor",
    "FillOrder",
    "FITS:History",
    "FITS:Checksum",
    "Interlace",
    "Thumbnail",
)
PALETTE = ("Palette", "ColorMap", "ColorType", "BitDepth", "BitsPer", "SamplesPer", "Photometric", "Transparency")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each file's output and notes when nothing is removed."""
    pytest.importorskip("pillow_heif", reason="needs the heic extra")
    pytest.importorskip("rawpy", reason="needs the raw extra")
    folder, results = tmp_path_factory.mktemp("corpus"), {}
    for source in sorted(CORPUS.glob("*/*")):
        assert source.suffix.lower() in files.SUFFIXES
        if source.name not in REFUSED:
            output = folder / (source.name + files.output_suffix(source))
            with files.opened(source) as picture:
                notes = files.write(files.transform(picture, identity), output, None, RECORD)
            results[source] = files.read(source), output, notes
    return results


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_refusals_name_the_cause(name, cause):
    with pytest.raises(FileError, match=cause):
        files.read(next(CORPUS.glob("*/" + name)))


def test_pixels_come_out_whole(results):
    for source, (picture, output, _) in results.items():
        result = files.read(output)
        assert result.format == files.WRITABLE[output.suffix.lower()]
        assert files.read_record(output) == RECORD
        for before, after in zip(picture.frames, result.frames, strict=True):
            assert after.pixels.dtype == before.pixels.dtype, source.name
            if result.format in ("JPEG", "WebP"):
                visible = before.pixels[..., before.alpha] > 0 if before.alpha else ...
                assert error(after.pixels[visible], before.pixels[visible]) < 3, source.name
            elif after.bits > before.bits:
                assert np.array_equal(after.pixels >> (after.bits - before.bits), before.pixels), source.name
            else:
                assert np.array_equal(after.pixels, before.pixels), source.name


def test_metadata_comes_out_whole(results):
    outputs = [output for _, output, _ in results.values()]
    for (picture, output, notes), before, after in zip(
        results.values(), exiftool(*results), exiftool(*outputs), strict=True
    ):
        ignored = STORAGE + CONTAINERS
        if any("palette" in note for note in notes):
            ignored += (*PALETTE, "BackgroundColor")
        if picture.format == "RAW":
            ignored += ("IFD0:",)
        wanted = {name: value for name, value in before.items() if not any(word in name for word in ignored)}
        assert {name: after.get(name) for name in wanted} == wanted, output.name
        assert after.get("ExifTool:Warning") in (None, before.get("ExifTool:Warning")), output.name
