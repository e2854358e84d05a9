"""A model's gates and the meaning of its scores, measured on held-out pictures."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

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
from facestream.detector.pyramid import Pyramid
from facestream.detector.settings import Arbitration, Method, Scan
from facestream.detector.spots import SCORE
from facestream.detector.verification import deliberate, look
from facestream.evaluation.scoring import Curve
from facestream.training.corpus import Picture
from facestream.training.quantizing import quantize

#: The smallest face sought in held-out pictures.
MIN_FACE_PX = 16
#: Fewer held-out pictures than this say too little about rare faults.
LEAST_PICTURES = 100

#: The share of coarse windows that gets past each network. These set the detector's cost.
_PASS_SHARES = {COARSE: 0.08, FIRST: 0.025, SECOND: 0.012}
#: False faces for each coarse window at a logit of 0: one in 7 photographs of 1024 x 870.
_FALSE_SHARE = 1 / 7 / 3000
#: The second verifier is sure this far above its own threshold. A camera tries far more windows than the
#: held-out pictures have, so the margin reaches past their best false one.
_SURE_MARGIN = 4.5
#: The share of the pictures that each dense scan is tried on, and the logits at which its faults are counted.
_DENSE_SHARES: dict[Scan, float] = {"region": 0.3, "exhaustive": 0.06}
_DENSE_LOGITS = -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0
_LOWEST_LOGIT, _NEVER = -12.0, 1000.0


def calibrate(
    folder: Path, judge: Network, pictures: Sequence[Picture], int8: bool
) -> tuple[Manifest, Curve]:
    """The manifest for the networks in `folder`, and their curve on the pictures.

    With `int8`, it is for their 8-bit copies, which are written too.
    """
    # Photographs of people raise far more false alarms than empty scenes, and are what the default must suit.
    pictures = [picture for picture in pictures if len(picture.labels.faces)] or pictures
    blank = Manifest(
        2, dict.fromkeys(GATES, 0), _NEVER, dict.fromkeys(OFFSETS, 0), {}, judge.window_px, judge.face_px
    )
    model = _with_manifest(folder, blank)
    if int8:
        quantize(model, [picture.pyramid for picture in pictures], folder)
        model = _with_manifest(folder, replace(blank, int8=True))
    survivors = _set_gates(model, pictures)
    scored = _best_labelled(pictures)
    windows = sum(_coarse_windows(model, picture.pyramid).windows for picture in scored)

    def curve_of(arbitration: Arbitration) -> Curve:
        cascade = Cascade(Method(arbitration=arbitration), model)
        return Curve.of(
            (cascade.detect(picture.pyramid, MIN_FACE_PX, _LOWEST_LOGIT), *_asked_for(picture))
            for picture in scored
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
    return replace(model.manifest, sure=sure, offsets=offsets), judged


def dense_offsets(folder: Path, manifest: Manifest, pictures: Sequence[Picture]) -> dict[str, float]:
    """What gives each dense scan as few false faces as the guided one.

    They are too slow to scan until such rare faults show. False faces fall off exponentially with the
    threshold, so they are counted at several low ones, and the line is drawn on.
    """
    model = _with_manifest(folder, manifest)
    offsets: dict[str, float] = {}
    for scan, share in _DENSE_SHARES.items():
        cascade, scanned, windows = Cascade(Method(scan=scan), model), [], 0
        for picture in _best_labelled(pictures)[:: round(1 / share)]:
            pyramid = picture.pyramid
            verdicts = cascade.verify(
                pyramid, cascade.scan(pyramid, MIN_FACE_PX), MIN_FACE_PX, _DENSE_LOGITS[0]
            )
            scanned.append((verdicts, *_asked_for(picture)))
            windows += _coarse_windows(model, pyramid).windows
        counts = []
        for logit in _DENSE_LOGITS:
            found = ((cascade.merge(spots[spots[:, SCORE] >= logit]), *labels) for spots, *labels in scanned)
            counts.append(len(Curve.of(found).false_scores))  # type: ignore[arg-type]
        slope, start = np.polyfit(
            _DENSE_LOGITS, np.log(np.add(counts, 0.5)), 1, w=np.sqrt(np.add(counts, 0.5))
        )
        offsets[scan] = float((start - np.log(windows * _FALSE_SHARE)) / slope) if slope < 0 else 0.0
    return offsets


def _best_labelled(pictures: Sequence[Picture]) -> Sequence[Picture]:
    """Those that no model labelled, if enough: a face that a teacher missed would count as false."""
    pictures = [picture for picture in pictures if len(picture.labels.faces)] or pictures
    exact = [picture for picture in pictures if (picture.labels.certainty == 1).all()]
    return exact if len(exact) >= LEAST_PICTURES else pictures


def _with_manifest(folder: Path, manifest: Manifest) -> Model:
    files = {path.name: path.read_bytes() for path in folder.glob("*.onnx")}
    return Model(folder, files | {MANIFEST: msgspec.json.encode(manifest)})


def _coarse_windows(model: Model, pyramid: Pyramid) -> coarse.Scanned:
    scales = Cascade(Method(), model).scales(pyramid.width, pyramid.height, MIN_FACE_PX)
    return coarse.find_windows(model, pyramid, scales, -np.inf, 1)


def _set_gates(model: Model, pictures: Sequence[Picture]) -> list[Floats]:
    """Returns what passes the last gate in each picture."""
    gates, guided = model.manifest.gates, Cascade(Method(), model)
    spots = [_coarse_windows(model, picture.pyramid).spots for picture in pictures]
    windows = sum(map(len, spots))
    gates[COARSE.name] = _gate(spots, windows * _PASS_SHARES[COARSE])
    spots = [guided.scan(picture.pyramid, MIN_FACE_PX) for picture in pictures]
    for network in FIRST, SECOND:
        spots = [
            suppress_repeats(look(model, network, picture.pyramid, each), REPEAT_OVERLAP)
            for picture, each in zip(pictures, spots, strict=True)
        ]
        gate = gates[network.name] = _gate(spots, windows * _PASS_SHARES[network])
        spots = [each[each[:, SCORE] >= gate] for each in spots]
    return spots


def _gate(spots: list[Floats], count: float) -> float:
    """The score that `count` of the spots reach."""
    scores = np.sort(np.concatenate(spots)[:, SCORE])[::-1]
    return float(scores[min(int(count), len(scores) - 1)]) if len(scores) else 0.0


def _asked_for(picture: Picture) -> tuple[Floats, Floats]:
    """The faces that count towards recall, and those that count for nothing."""
    labels = picture.labels
    return labels.faces[~labels.hidden], np.concatenate([labels.ignored, labels.faces[labels.hidden]])
