"""The array code, against plain loops that say what it means."""

import itertools
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.detector.arbitration import eliminate_overlaps, outside_larger, threshold_neighbours
from facestream.detector.cascade import Cascade
from facestream.detector.grey import grey_part, resize, to_grey
from facestream.detector.pyramid import Pyramid
from facestream.detector.settings import Method
from facestream.detector.spots import as_spots
from facestream.evaluation.scoring import FALSE, IGNORED, Curve, match
from facestream.stages import tiles

quick = settings(derandomize=True, deadline=None, max_examples=60)
# Sides are odd and places whole, so that no pair lies exactly on a rule's border.
spot = st.tuples(
    st.integers(0, 120), st.integers(0, 120), st.integers(6, 30).map(lambda n: 2 * n + 1), st.integers(0, 9)
)
spot_lists = st.lists(spot, max_size=25)


def covers(one, other):
    return max(abs(one[0] - other[0]), abs(one[1] - other[1])) <= 0.45 * one[2]


@quick
@given(spot_lists)
def test_overlap_elimination_keeps_the_best_of_rivals(spots):
    kept = []
    for one in sorted(spots, key=lambda each: -each[3]):
        if not any(covers(one, other) or covers(other, one) for other in kept):
            kept.append(one)
    assert sorted(map(tuple, eliminate_overlaps(as_spots(spots)).tolist())) == sorted(kept)


@quick
@given(spot_lists, spot_lists)
def test_overlap_skipping_drops_only_what_is_inside_a_much_larger_face(spots, faces):
    faces = [(x, y, side + 0.25, score) for x, y, side, score in faces]
    kept = [one for one in spots if not any(covers(face, one) and face[2] >= 1.8 * one[2] for face in faces)]
    assert list(map(tuple, outside_larger(as_spots(spots), as_spots(faces)).tolist())) == kept


def test_threshold_merges_a_cluster_to_its_centroid_and_drops_a_loner():
    spots = as_spots([(50, 50, 14, 1), (51, 50, 14, 3), (52, 52, 14, 2), (90, 90, 14, 9)])
    np.testing.assert_allclose(threshold_neighbours(spots, 2, 3), [(51, 152 / 3, 14, 3)], rtol=1e-6)
    assert len(threshold_neighbours(spots, 2, 4)) == 0
    assert len(threshold_neighbours(spots, 0, 1)) == 4


@quick
@given(st.integers(90, 160), st.integers(90, 160), st.floats(8, 100), st.booleans())
def test_a_window_is_centred_on_its_spot_on_every_octave(x, y, side, tall):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (255, 1))
    picture, along = (ramp.T, y) if tall else (ramp, x)
    (window,) = Pyramid(picture).cut(as_spots([(x, y, side, 0)]), 20, 14)
    expected = along - 0.5 + (np.arange(20) - 9.5) * side / 14
    np.testing.assert_allclose((window.T if tall else window)[10], expected, atol=1 + math.log2(side / 8) / 2)


def test_a_window_past_the_edge_repeats_the_edge_and_shows_no_other_octave():
    picture = np.zeros((64, 96), np.uint8)
    picture[32:] = 200
    (window,) = Pyramid(picture).cut(as_spots([(48, 64, 14, 0)]), 20, 14)
    assert (window == 200).all()


@quick
@given(st.integers(1, 300), st.integers(1, 300), st.floats(0.01, 2))
def test_resizing_gives_the_size_asked_for(width, height, scale):
    size = resize(np.zeros((height, width), np.uint8), scale).shape
    assert size == (max(1, int(height * scale + 1e-6)), max(1, int(width * scale + 1e-6)))


def test_video_luma_is_stretched_to_full_range():
    assert to_grey(np.array([[0, 16, 126, 235, 255]], np.uint8), limited_range=True).tolist() == [
        [0, 0, 128, 255, 255]
    ]


@quick
@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 1000))
def test_a_tile_map_survives_packing(width, height, seed):
    marks = (np.random.default_rng(seed).random(tiles.grid_shape((width, height))) < 0.1).astype(np.uint8)
    np.testing.assert_array_equal(tiles.unpack(tiles.pack(marks * 255), (width, height)), marks)


def test_a_face_is_claimed_once_and_an_ignored_face_excuses():
    faces, ignored = as_spots([(50, 50, 20, 0)]), as_spots([(100, 100, 10, 0)])
    spots = as_spots(
        [(52, 50, 20, 0.6), (57, 50, 35, 0.9), (102, 100, 25, 0.5), (100, 100, 31, 0.5), (59, 50, 20, 1)]
    )
    assert match(spots, faces, ignored).tolist() == [FALSE, 0, IGNORED, FALSE, FALSE]


def test_among_equal_scores_false_boxes_come_first():
    for spots in itertools.permutations([(50, 50, 20, 0.5), (150, 50, 20, 0.5)]):
        curve = Curve.of([(as_spots(spots), as_spots([(50, 50, 20, 0)]), as_spots())])
        assert (curve.recall_at(0), curve.recall_at(1)) == (0, 1)


def test_a_near_miss_hides_no_face_inside_it(monkeypatch):
    cascade, spots = Cascade(Method()), as_spots([(50, 50, 60, 0.2), (55, 50, 25, 6)])
    monkeypatch.setattr(cascade, "_decide", lambda pyramid, wave, lenience: wave)
    pyramid = Pyramid(np.zeros((100, 100), np.uint8))
    assert cascade.verify(pyramid, spots, 12, threshold=0.4, margin=2)[:, 2].tolist() == [60, 25]
    assert cascade.verify(pyramid, spots, 12, threshold=0.1)[:, 2].tolist() == [60]


@quick
@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 0.5, 0.4, 1 / 3, 0.25, 0.125]), st.data())
def test_a_region_made_grey_alone_is_that_of_the_whole_picture(width, height, scale, data):
    luma = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    whole = to_grey(luma, scale, limited_range=True)
    top = data.draw(st.integers(0, len(whole) - 1))
    bottom = data.draw(st.integers(top + 1, len(whole)))
    left = data.draw(st.integers(0, whole.shape[1] - 1))
    right = data.draw(st.integers(left + 1, whole.shape[1]))
    part = grey_part(luma, scale, (left, top, right, bottom), limited_range=True)
    assert np.array_equal(part, whole[top:bottom, left:right])
