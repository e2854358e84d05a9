"""The quick ways of scoring give what the definitions do."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.detector.spots import SCORE, as_spots
from facestream.evaluation.scoring import FALSE, IGNORED, Curve, distances, excused, fits, match

SPOTS = st.lists(st.tuples(*[st.integers(0, 20)] * 2, st.integers(8, 24), st.integers(0, 3)), max_size=10)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SPOTS, SPOTS, SPOTS)
def test_each_spot_from_the_best_down_claims_the_nearest_free_face(spots, faces, ignored):
    spots, faces, ignored = as_spots(spots), as_spots(faces), as_spots(ignored[:2])
    expected = np.where(excused(spots, ignored), IGNORED, FALSE)
    for spot in np.argsort(-spots[:, SCORE], kind="stable"):
        if free := [face for face in np.flatnonzero(fits(spots, faces)[spot]) if face not in expected]:
            expected[spot] = min(free, key=distances(spots, faces)[spot].__getitem__)
    assert match(spots, faces, ignored).tolist() == expected.tolist()
    curve = Curve.of([(spots, faces, ignored)])
    assert curve.recalls().tolist() == [curve.recall_at(n) for n in range(len(curve.false_scores) + 1)]
