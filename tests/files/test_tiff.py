import imagecodecs
import numpy as np
import pytest
import tifffile
from files.support import blur, error, mentions, pixels_of, process, scene
from hypothesis import given, settings
from hypothesis import strategies as st

from ungrain import files
from ungrain.errors import FileError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def layout(file):
    names = ("shape", "dtype", "bitspersample", "photometric", "planarconfig", "extrasamples", "tile", "description")
    with tifffile.TiffFile(file) as tiff:
        return tiff.is_bigtiff, tiff.byteorder, [[getattr(page, name) for name in names] for page in tiff.pages]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"]),
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    channels=st.integers(1, 6),
    planar=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "bigtiff": st.booleans(),
            "byteorder": st.sampled_from("<>"),
            "tile": st.sampled_from([None, (16, 32)]),
            "compression": st.sampled_from([None, "lzw", "zlib", "packbits"]),
        }
    ),
)
def test_any_layout_comes_back_the_same(tmp_path_factory, dtype, size, channels, planar, options):
    source = tmp_path_factory.mktemp("layout") / "a.tif"
    pixels = np.random.default_rng(0).uniform(-100, 100, (*size, channels)).astype(int).astype(dtype)
    stored = pixels[..., 0] if channels == 1 else np.moveaxis(pixels, 2, 0) if planar else pixels
    config = None if channels == 1 else "separate" if planar else "contig"
    tifffile.imwrite(source, stored, photometric="rgb" if channels > 2 else 1, planarconfig=config, **options)
    output, notes = process(source)
    assert np.array_equal(np.atleast_3d(pixels_of(source)), pixels)
    assert np.array_equal(tifffile.imread(output), stored)
    assert layout(output) == layout(source)
    assert notes == []


@pytest.mark.parametrize("byteorder", "<>")
def test_libtiff_reads_the_output(path, byteorder):
    tifffile.imwrite(path, scene(3, np.uint16, size=(300, 200)), compression="lzw", byteorder=byteorder)
    assert np.array_equal(imagecodecs.tiff_decode(process(path)[0].read_bytes()), scene(3, np.uint16, size=(300, 200)))


@pytest.mark.parametrize("bits", [4, 10, 12, 14, 24])
def test_packed_depths_are_kept_and_state_the_white(path, bits):
    white = 2**bits - 1
    pixels = scene(1, np.min_scalar_type(white), white, size=(9, 7))
    tifffile.imwrite(path, pixels, bitspersample=bits)
    whites = []
    output, _ = process(path, lambda pixels, white: whites.append(white) or pixels)
    assert whites == [white]
    assert np.array_equal(tifffile.imread(output), pixels)
    assert layout(output) == layout(path)


def test_one_bit_pages_are_left_alone(path):
    tifffile.imwrite(path, scene(1) > 128, photometric="miniswhite")
    output, notes = process(path, blur)
    assert np.array_equal(tifffile.imread(output), scene(1) > 128)
    assert layout(output) == layout(path)
    assert mentions(notes, "One-bit")


def test_pages_and_their_pyramids_are_all_denoised(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(scene(), subifds=2, description="first", metadata=None, extratags=[(65000, "s", 0, "private", True)])
        tiff.write(scene()[::2, ::2], subfiletype=1, metadata=None)
        tiff.write(scene()[::4, ::4], subfiletype=1, metadata=None)
        tiff.write(scene(1, np.float32), description="second", metadata=None)
    output, _ = process(path, blur)
    assert layout(output) == layout(path)
    with tifffile.TiffFile(output) as tiff:
        first, second = tiff.pages
        assert first.tags[65000].value == "private"
        assert np.array_equal(second.asarray(), blur(scene(1, np.float32), white=None))
        for page, step in zip([first, *first.pages], (1, 2, 4), strict=True):
            assert np.array_equal(page.asarray(), blur(scene()[::step, ::step], white=None))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_keeps_its_axes_and_description(path, kind):
    stack = np.random.default_rng(0).integers(0, 255, (2, 3, 2, 9, 7), np.uint8)
    tifffile.imwrite(path, stack, resolution=(2.5, 2.5), metadata={"axes": "TZCYX"}, **{kind: True})
    output, notes = process(path)
    assert layout(output) == layout(path)
    assert notes == []
    with tifffile.TiffFile(output) as tiff:
        (series,) = tiff.series
        assert (series.kind, series.axes, tiff.pages.first.resolution) == (kind, "TZCYX", (2.5, 2.5))
        assert np.array_equal(series.asarray(), stack)
        assert series.dataoffset is not None  # ImageJ needs the planes in one run.


def test_imagej_keeps_its_measurements_under_a_lookup_table(path):
    table = np.arange(768, dtype=np.uint16).reshape(3, 256) * 80
    tifffile.imwrite(path, scene(1), imagej=True, colormap=table)
    with tifffile.TiffFile(process(path, blur)[0]) as tiff:
        assert np.array_equal(tiff.asarray(), blur(scene(1), white=None))
        assert np.array_equal(tiff.pages.first.colormap, table)


def test_an_ome_file_needs_its_siblings(path):
    planes = "".join(f'<TiffData><UUID FileName="{name}.tif">urn:uuid:{name}</UUID></TiffData>' for name in "ab")
    tifffile.imwrite(path, scene(1), description=f'<OME UUID="urn:uuid:a">{planes}</OME>', metadata=None)
    with pytest.raises(FileError, match=r"sibling.*b\.tif"):
        files.read(path)
    path.with_name("b.tif").touch()
    with pytest.raises(FileError, match="keep their names"):
        files.renamed(files.read(path), path, path.with_name("new.tif"))


@pytest.mark.parametrize("imagej", [False, True])
def test_planes_without_pages_are_read_and_never_made_up(path, imagej):
    stack = np.arange(5 * 8 * 8, dtype=np.uint16).reshape(5, 8, 8)
    tifffile.imwrite(path, stack, imagej=imagej, truncate=True)
    assert np.array_equal([frame.pixels for frame in files.read(path).frames], stack)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FileError, match="cut off"):
        files.read(path)


def test_a_palette_becomes_rgb(path):
    table = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16)
    tifffile.imwrite(path, scene(1), colormap=table * 257, metadata=None)
    result = tifffile.imread(process(path)[0])
    assert result.dtype == np.uint8
    assert np.array_equal(result, table.T[scene(1)])


def test_jpeg_compression_becomes_lossless(path):
    tifffile.imwrite(path, scene(noise=0), compression="jpeg")
    output, notes = process(path)
    assert np.array_equal(tifffile.imread(output), tifffile.imread(path))
    assert error(imagecodecs.tiff_decode(output.read_bytes(), asrgb=True)[..., :3], scene(noise=0)) < 2
    assert mentions(notes, "Lossless compression")


def test_photoshop_layers_are_named(path):
    tifffile.imwrite(path, scene(), extratags=[(37724, 7, None, b"the noisy layers", True)])
    output, notes = process(path)
    assert b"noisy layers" not in output.read_bytes()
    assert mentions(notes, "layers")
