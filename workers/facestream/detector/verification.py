"""The networks' looks at a batch of spots."""

import numpy as np

from facestream.detector.grey import Floats
from facestream.detector.model import CONTEXT, JUDGE, Model, Network
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import SCORE, SIDE, X

#: Windows in one network call: few enough that their activations stay in the processor's cache.
_BATCH_PIXELS = 64 * 400
#: The parts of the second verifier, the context network and the judge in a judged logit.
_SECOND_PART, _CONTEXT_PART, _JUDGE_PART = 0.15, 0.35, 0.5
#: Where the first two agree on a logit below this, the judge, which costs most, almost never reverses them.
_HOPELESS = -1.0
#: Judged logits this near the default threshold get the judge's second look, re-centred and mirrored.
_CLOSE_CALLS = 0.2, 2.2
#: No look moves or resizes a spot by more than it was trained to.
_MOST_OUTPUTS = np.array([0.5, 0.5, 0.5, np.inf], np.float32)
_LEAST_OUTPUTS = -_MOST_OUTPUTS


def deliberate(model: Model, pyramid: Pyramid, spots: Floats) -> Floats:
    """The judges' verdict on spots that carry the second verifier's."""
    opinion = _SECOND_PART * spots[:, SCORE] + _CONTEXT_PART * look(model, CONTEXT, pyramid, spots)[:, SCORE]
    final = spots.copy()
    final[:, SCORE] = opinion / (1 - _JUDGE_PART)
    (asked,) = (final[:, SCORE] > _HOPELESS).nonzero()
    if len(asked):
        seen, opinion = look(model, JUDGE, pyramid, spots[asked]), opinion[asked]
        verdict = opinion + _JUDGE_PART * seen[:, SCORE]
        (close,) = ((verdict > _CLOSE_CALLS[0]) & (verdict < _CLOSE_CALLS[1])).nonzero()
        if len(close):
            again = look(model, JUDGE, pyramid, seen[close], mirrored=True)[:, SCORE]
            verdict[close] += _JUDGE_PART * (again - seen[close, SCORE]) / 2
        seen[:, SCORE] = verdict
        final[asked] = seen
    return final


def look(model: Model, network: Network, pyramid: Pyramid, spots: Floats, mirrored: bool = False) -> Floats:
    """The spots, moved and resized to where the network sees a face, with its logit as their score."""
    if not len(spots):
        return spots
    batch = _BATCH_PIXELS // network.window_px**2
    if len(spots) > batch:
        parts = (spots[start : start + batch] for start in range(0, len(spots), batch))
        return np.concatenate([look(model, network, pyramid, part, mirrored) for part in parts])
    windows = spots, network.window_px, network.face_px
    grey, colours = pyramid.cut(*windows), pyramid.cut_colour(*windows) if network.coloured else None
    if mirrored:
        grey, colours = grey[:, :, ::-1], None if colours is None else colours[:, :, ::-1]
    # A shift in x and y, in sides; the log of the change of side; a logit.
    seen = np.minimum(np.maximum(model.run(network, grey, colours), _LEAST_OUTPUTS), _MOST_OUTPUTS)
    if mirrored:
        seen[:, X] *= -1
    places, growth = seen[:, :SCORE], seen[:, SIDE]
    np.expm1(growth, out=growth)
    places *= spots[:, SIDE, None]
    places += spots[:, :SCORE]
    return seen
