import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ungrain import tiling


@settings(max_examples=200)
@given(
    height=st.integers(1, 1500),
    width=st.integers(1, 1500),
    alignment=st.sampled_from([2, 8, 16]),
    margin=st.integers(8, 60),
    area=st.integers(1, 10**6),
    workers=st.integers(1, 16),
)
def test_tiles_cover_the_picture_once_and_keep_their_margins(height, width, alignment, margin, area, workers):
    cover = np.zeros((height, width), np.uint8)
    tiles = tiling.plan(height, width, alignment=alignment, margin=margin, area=area, workers=workers)
    for tile in tiles:
        cover[tile.rows.kept, tile.columns.kept] += 1
        for (seen, kept, inner), extent in zip(tile, (height, width), strict=True):
            assert seen.start % alignment == seen.stop % alignment == 0
            assert seen.start >= 0 and seen.stop < extent + alignment
            assert kept.start == 0 or kept.start - seen.start >= margin
            assert kept.stop == extent or seen.stop - kept.stop >= margin
            assert (inner.start + seen.start, inner.stop + seen.start) == (kept.start, kept.stop)
        rows, columns = (span.seen.stop - span.seen.start for span in tile)
        assert rows * columns <= max(area, (4 * margin + 5 * alignment) ** 2)
    assert (cover == 1).all()


def test_a_small_picture_is_shared_between_cores():
    assert len(tiling.plan(512, 640, alignment=8, margin=48, area=10**6, workers=2)) == 2


def test_margins_cost_little_on_a_large_picture():
    tiles = tiling.plan(4000, 6000, alignment=8, margin=48, area=1_250_000, workers=2)
    seen = sum((t.rows.seen.stop - t.rows.seen.start) * (t.columns.seen.stop - t.columns.seen.start) for t in tiles)
    assert seen < 1.2 * 4000 * 6000


def test_a_picture_one_pixel_high_is_tiled():
    assert 1 < len(tiling.plan(1, 5_000_000, alignment=8, margin=48, area=10**6)) < 100
