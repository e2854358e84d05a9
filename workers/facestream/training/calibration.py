"""A model's gates and the meaning of its scores, measured on held-out pictures."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from facestream.detector import coarse
from facestream.detector.arbitration import suppress_repeats
from facestream.detector.cascade import REPEAT_OVERLAP, Cascade
from facestream.detector.grey import Floats
from facestream.detector.model import (
    COARSE,
    FIRST,
    GATES,
    JUDGE,
    MANIFEST,
    OFFSETS,
    SECOND,
    UNJUDGED,
    Manifest,
    Model,
    Network,
)
from facestream.detector.settings import Arbitration, Method
from facestream.detector.spots import SCORE
from facestream.detector.verification import deliberate, look
from facestream.evaluation.scoring import Curve
from facestream.training.corpus import Picture

#: The smallest face sought in held-out pictures.
MIN_FACE_PX = 16

#: The share of coarse windows that gets past each network. These set the detector's cost.
_PASS_SHARES = {COARSE: 0.08, FIRST: 0.018, SECOND: 0.006}
#: False faces for each coarse window at a logit of 0: one in 14 photographs of 1024 x 870.
_FALSE_SHARE = 1 / 14 / 3000
#: The second verifier is sure this far above its own threshold. A camera tries far more windows than the
#: held-out pictures have, so the margin reaches past their best false one.
_SURE_MARGIN = 4.5
_LOWEST_LOGIT, _NEVER = -12.0, 1000.0


def calibrate(folder: Path, judge: Network, pictures: Sequence[Picture]) -> tuple[Manifest, Curve]:
    """The manifest for the networks in `folder`, and their curve on the pictures."""
    # Photographs of people raise far more false alarms than empty scenes, and are what the default must suit.
    pictures = [picture for picture in pictures if len(picture.labels.faces)] or pictures
    blank = Manifest(
        2, dict.fromkeys(GATES, 0), _NEVER, dict.fromkeys(OFFSETS, 0), {}, judge.window_px, judge.face_px
    )
    files = {path.name: path.read_bytes() for path in folder.glob("*.onnx")}
    model = Model(folder, files | {MANIFEST: msgspec.json.encode(blank)})
    windows, survivors = _set_gates(model, pictures)

    def curve_of(arbitration: Arbitration) -> Curve:
        cascade = Cascade(Method(arbitration=arbitration), model)
        return Curve.of(
            (cascade.detect(picture.pyramid, MIN_FACE_PX, _LOWEST_LOGIT), *_asked_for(picture))
            for picture in pictures
        )

    def logit_at(curve: Curve, false_share: float) -> float:
        return max(_LOWEST_LOGIT, curve.threshold_at(int(windows * false_share)))

    first, second, judged = curve_of("first"), curve_of("second"), curve_of("and")
    curves = {FIRST.name: first, SECOND.name: second, JUDGE.name: judged}
    offsets = {name: -logit_at(curve, _FALSE_SHARE) for name, curve in curves.items()}
    sure = logit_at(second, _FALSE_SHARE) + _SURE_MARGIN
    # Near `sure`, a face should score about the same whether or not the judge sees it.
    leads = np.concatenate(
        [
            deliberate(model, picture.pyramid, near)[:, SCORE] - near[:, SCORE]
            for picture, spots in zip(pictures, survivors, strict=True)
            for near in [spots[np.abs(spots[:, SCORE] - sure) < 1.5]]
        ]
    )
    offsets[UNJUDGED] = offsets[JUDGE.name] + (float(np.median(leads)) if len(leads) else 0)
    return msgspec.structs.replace(model.manifest, sure=sure, offsets=offsets), judged


def _set_gates(model: Model, pictures: Sequence[Picture]) -> tuple[int, list[Floats]]:
    """Returns the count of coarse windows, and what passes the last gate in each picture."""
    gates, guided = model.manifest.gates, Cascade(Method(), model)
    levels = [
        (each.pyramid, guided.scales(each.pyramid.width, each.pyramid.height, MIN_FACE_PX))
        for each in pictures
    ]
    spots = [coarse.find_windows(model, pyramid, scales, -np.inf, 1).spots for pyramid, scales in levels]
    windows = sum(map(len, spots))
    gates[COARSE.name] = _gate(spots, windows * _PASS_SHARES[COARSE])
    spots = [guided.scan(pyramid, MIN_FACE_PX) for pyramid, _ in levels]
    for network in FIRST, SECOND:
        spots = [
            suppress_repeats(look(model, network, picture.pyramid, each), REPEAT_OVERLAP)
            for picture, each in zip(pictures, spots, strict=True)
        ]
        gate = gates[network.name] = _gate(spots, windows * _PASS_SHARES[network])
        spots = [each[each[:, SCORE] >= gate] for each in spots]
    return windows, spots


def _gate(spots: list[Floats], count: float) -> float:
    """The score that `count` of the spots reach."""
    scores = np.sort(np.concatenate(spots)[:, SCORE])[::-1]
    return float(scores[min(int(count), len(scores) - 1)]) if len(scores) else 0.0


def _asked_for(picture: Picture) -> tuple[Floats, Floats]:
    """The faces that count towards recall, and those that count for nothing."""
    labels = picture.labels
    return labels.faces[~labels.hidden], np.concatenate([labels.ignored, labels.faces[labels.hidden]])
