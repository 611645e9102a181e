import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from padding.attention import global_blocks, global_tiles, local_blocks, local_tiles
from padding.batches import Row, blank, make_batch
from padding.ladder import Ladder, fine_buckets
from tests.support.samples import row, rows_of
from tests.support.shared import gateway_calls

LADDER = Ladder(fine_buckets(2048), longest_row=512, most_markers=255)
SHAPES = set(LADDER.shapes())
lengths = st.lists(st.integers(2, 512), min_size=1, max_size=30).map(
    lambda sizes: [
        size for size, total in zip(sizes, np.cumsum(sizes), strict=True) if total <= 2048
    ]
)


def expected_sight(sizes, tokens, window):
    """[tokens, tokens], written the slow and obvious way."""
    owner = np.concatenate(
        [np.repeat(range(len(sizes)), sizes), -1 - np.arange(tokens - sum(sizes))]
    )
    distance = abs(np.arange(tokens)[:, None] - np.arange(tokens))
    return (owner[:, None] == owner) & (distance <= window)


@given(lengths)
def test_rows_lie_end_to_end_with_positions_restarting(sizes):
    batch = make_batch([row(size, mark) for mark, size in enumerate(sizes)], LADDER)
    real = sum(sizes)
    assert batch.shape in SHAPES
    assert batch.ids[:real].tolist() == np.repeat(range(len(sizes)), sizes).tolist()
    assert batch.positions[:real].tolist() == [n for size in sizes for n in range(size)]
    starts = batch.split(batch.markers)
    assert [int(start[0]) for start in starts] == [0, *np.cumsum(sizes)[:-1]]


@given(lengths, st.sampled_from([4, 64, None]))
def test_blocks_show_each_token_its_own_row_and_nothing_else(sizes, window):
    batch = make_batch([row(size) for size in sizes], LADDER)
    tokens, reach = batch.shape.tokens, batch.reach
    blocks = local_blocks(reach, window) if window else global_blocks(reach, batch.shape.keys)
    sight = np.zeros((tokens, tokens), bool)
    for queries, keys, visible in zip(blocks.queries, blocks.keys, blocks.visible, strict=True):
        sight[np.ix_(queries, keys)] = visible[0]
    assert (sight == expected_sight(sizes, tokens, window or tokens)).all()
    assert blocks.visible.any(-1).all()


@given(lengths, st.sampled_from([4, 64, None]))
def test_tiles_show_the_same(sizes, window):
    batch = make_batch([row(size) for size in sizes])
    tokens = sum(sizes)
    sight = np.zeros((tokens, tokens), bool)
    for tile in local_tiles(batch.reach, window) if window else global_tiles(batch.reach):
        sight[tile.queries, tile.keys] = True if tile.visible is None else tile.visible
    assert (sight == expected_sight(sizes, tokens, window or tokens)).all()


def test_attention_grows_linearly_with_the_batch():
    ladder = Ladder(fine_buckets(8192), 512, 255)
    small, large = (make_batch([row(100)] * count, ladder) for count in (10, 80))
    pairs = [global_blocks(b.reach, b.shape.keys).visible.size for b in (small, large)]
    assert pairs[1] <= 8.1 * pairs[0]


def test_the_set_of_shapes_is_small_and_each_can_be_warmed():
    assert len(SHAPES) < 80
    assert {blank(shape).shape for shape in SHAPES} == SHAPES


def test_a_short_list_of_buckets_still_holds_the_longest_row():
    assert make_batch([row(1024)], Ladder((64, 128), 1024, 255)).shape.tokens == 1024


def test_a_row_of_nothing_but_markers_gets_enough_slots():
    crowded = Row(np.zeros(255, np.int32), np.arange(255, dtype=np.int32), kind=0)
    batch = make_batch([crowded], Ladder((64,), 256, 255))
    assert batch.markers[:255].tolist() == list(range(255))


def test_padding_wastes_under_15_percent_on_the_gateways_prompts(checkpoint):
    calls = [rows_of(checkpoint, body) for body in gateway_calls()]
    real = np.array([sum(len(row.ids) for row in rows) for rows in calls])
    computed = np.array([make_batch(rows, LADDER).shape.tokens for rows in calls])
    print(f"overall {computed.sum() / real.sum():.3f}, worst call {(computed / real).max():.3f}")
    assert (computed / real).max() == pytest.approx(1, abs=0.15)
