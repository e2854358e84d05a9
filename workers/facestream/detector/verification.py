"""The networks' looks at a batch of spots."""

import numpy as np

from facestream.detector.grey import Floats
from facestream.detector.model import CONTEXT, Model, Network
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import SCORE, SIDE, X

#: Windows in one network call: few enough that their activations stay in the processor's cache.
_BATCH_PIXELS = 64 * 400
#: The judge's part in a judged logit, by the model's version. The rest is the opinion of the networks before.
_JUDGE_PARTS = {1: 0.5, 2: 0.8}
#: The second verifier's part in that opinion, where a context network has the rest.
_SECOND_PART = 0.3
#: Where those two agree on a logit below this, the judge, which costs most, almost never reverses them.
_HOPELESS = -1.0
#: Judged logits this near the default threshold get the judge's second look, re-centred and mirrored.
_CLOSE_CALLS = 0.2, 2.2
#: No look moves or resizes a spot by more than it was trained to.
_MOST_OUTPUTS = np.array([0.5, 0.5, 0.5, np.inf], np.float32)
_LEAST_OUTPUTS = -_MOST_OUTPUTS


def deliberate(model: Model, pyramid: Pyramid, spots: Floats) -> Floats:
    """The judged verdict on spots that carry the second verifier's."""
    if CONTEXT not in model.networks:
        return _ask_judge(model, pyramid, spots)
    context, final = look(model, CONTEXT, pyramid, spots), spots.copy()
    final[:, SCORE] += (1 - _SECOND_PART) * (context[:, SCORE] - spots[:, SCORE])
    asked = final[:, SCORE] > _HOPELESS
    final[asked] = _ask_judge(model, pyramid, final[asked])
    return final


def _ask_judge(model: Model, pyramid: Pyramid, spots: Floats) -> Floats:
    seen, part = look(model, model.judge, pyramid, spots), _JUDGE_PARTS[model.manifest.version]
    verdict = spots[:, SCORE] + part * (seen[:, SCORE] - spots[:, SCORE])
    (close,) = ((verdict > _CLOSE_CALLS[0]) & (verdict < _CLOSE_CALLS[1])).nonzero()
    if len(close):
        again = look(model, model.judge, pyramid, seen[close], mirrored=True)[:, SCORE]
        verdict[close] += part * (again - seen[close, SCORE]) / 2
    seen[:, SCORE] = verdict
    return seen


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
        grey = grey[:, :, ::-1]
    # A shift in x and y, in sides; the log of the change of side; a logit.
    seen = np.minimum(np.maximum(model.run(network, grey, colours), _LEAST_OUTPUTS), _MOST_OUTPUTS)
    if mirrored:
        seen[:, X] *= -1
    places, growth = seen[:, :SCORE], seen[:, SIDE]
    np.expm1(growth, out=growth)
    places *= spots[:, SIDE, None]
    places += spots[:, :SCORE]
    return seen
