"""Training away one site's false faces, with no faces to learn from.

Only the logits of the last two networks change. A model folder holds the second moments of what their last
layers see in photographs of people. So a change can be found that lowers the site's false faces, and moves
the scores of such photographs least.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from facestream import sources
from facestream.config import Camera
from facestream.detector.arbitration import suppress_repeats
from facestream.detector.cascade import REPEAT_OVERLAP, Cascade
from facestream.detector.grey import Floats, analysis_scale
from facestream.detector.model import FIRST, JUDGE, SECOND, Model, to_tones
from facestream.detector.pyramid import Pyramid
from facestream.detector.settings import DEFAULT_MIN_FACE_PX, Method
from facestream.detector.spots import SCORE
from facestream.detector.verification import look
from facestream.training.networks import Net

MOMENTS = "moments.npz"

#: Frames kept of each source, spread evenly over it: between this and twice as many.
_FRAMES = 100
#: The recording is searched for these smallest faces, in stored pixels: each scan finds other false ones.
_MIN_FACES_PX = 10, 12, 14, 17
#: Each false face is seen at this many nearby places and sizes, which differ by this much of its side.
_VIEWS, _JITTER_SIDES = 6, 0.05
#: False faces are brought down to this logit: well below the default threshold, and what keeps a track.
_TARGET_LOGIT = -3.5
#: What a squared change of the photographs' scores costs, against a false face's squared excess.
_CAUTION = 1.0
#: Added to the moments, against their mean variance: the photographs were only a sample.
_RIDGE = 0.003


def read_frames(source: Path) -> Iterator[Pyramid]:
    """Frames of a video, or pictures of a folder, shrunk as feed shrinks them."""
    kept, stride = [], 1
    for index, shot in enumerate(sources.read(Camera(source=str(source)))):
        if index % stride == 0:
            kept.append(shot.grey(analysis_scale(DEFAULT_MIN_FACE_PX)))
        if len(kept) == 2 * _FRAMES:
            kept, stride = kept[::2], 2 * stride
    return map(Pyramid, kept)


def save_moments(model: Model, pictures: Sequence[Pyramid], folder: Path) -> None:
    moments = {}
    for net, features in _features(model, pictures, [DEFAULT_MIN_FACE_PX], 1, np.random.default_rng(0)):
        moments[net.network.name] = (features.T @ features / max(1, len(features))).float().numpy()
    np.savez(folder / MOMENTS, allow_pickle=False, **moments)


def train_away(folder: Path, frames: Sequence[Pyramid], random: np.random.Generator) -> None:
    """Change the model in `folder`, so that it scores nothing in `frames` as a face."""
    model, moments = Model(folder), np.load(folder / MOMENTS)
    for net, features in _features(model, frames, _MIN_FACES_PX, _VIEWS, random):
        head, name = net.layers[-1], net.network.name
        assert isinstance(head, torch.nn.Linear)
        with torch.no_grad():
            logits = features @ torch.cat([head.weight[SCORE], head.bias[SCORE:]]).double()
            excess = logits + model.manifest.offsets[name] - _TARGET_LOGIT * (name == JUDGE.name)
            change = _least_change(features, excess, torch.tensor(moments[name]).double())
            head.weight[SCORE] += change[:-1]
            head.bias[SCORE] += change[-1]
        net.save(folder / net.network.file_name)
        if model.manifest.int8:
            net.save_last_layer(folder / net.network.int8_file_name)


def _least_change(features: Tensor, excess: Tensor, moments: Tensor) -> Tensor:
    """Least squares on the windows that still score too high, repeated until those are settled."""
    cost = moments + _RIDGE * moments.diagonal().mean() * torch.eye(len(moments))
    cost *= _CAUTION * max(1, int((excess > 0).sum()))
    change = torch.zeros(len(moments), dtype=torch.float64)
    for _ in range(20):
        wrong = excess + features @ change > 0
        seen = features[wrong]
        change = (change + torch.linalg.solve(cost + seen.T @ seen, -seen.T @ excess[wrong])) / 2
    return change


def _features(
    model: Model,
    pictures: Sequence[Pyramid],
    min_faces_px: Sequence[float],
    views: int,
    random: np.random.Generator,
) -> Iterator[tuple[Net, Tensor]]:
    """Each of the last two networks, and what its last layer sees of the windows that reach it, with a 1."""
    cascade = Cascade(Method(), model)
    places = [
        (picture, _verified(cascade, picture, min_face_px).repeat(views, axis=0))
        for picture in pictures
        for min_face_px in min_faces_px
    ]
    for network in SECOND, model.judge:
        net = Net.of(model, network).eval()
        with torch.no_grad():
            rows = [net.features(torch.zeros(1, 1, network.window_px, network.window_px))[:0]]
            for picture, spots in places:
                if len(spots):
                    moved = spots + spots[:, 2:3] * random.normal(0, _JITTER_SIDES, spots.shape)
                    windows = picture.cut(moved.astype(np.float32), network.window_px, network.face_px)
                    rows.append(net.features(torch.from_numpy(to_tones(windows))))
        yield net, torch.nn.functional.pad(torch.cat(rows), (0, 1), value=1).double()


def _verified(cascade: Cascade, picture: Pyramid, min_face_px: float) -> Floats:
    """What passes the first verifier, where the second places it."""
    model = cascade.model
    spots = look(model, FIRST, picture, cascade.scan(picture, min_face_px))
    spots = look(model, SECOND, picture, spots[spots[:, SCORE] >= model.manifest.gates[FIRST.name]])
    return suppress_repeats(spots, REPEAT_OVERLAP)
