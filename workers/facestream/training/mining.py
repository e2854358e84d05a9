"""The bootstrap's scan: run the detector over the corpus, and keep its false alarms as negatives."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from rich.progress import Progress

from facestream.detector import coarse
from facestream.detector.arbitration import suppress_repeats
from facestream.detector.grey import SMALLEST_FACE_PX, Floats
from facestream.detector.model import COARSE, FIRST, SECOND, Model, Network
from facestream.detector.pyramid import Pyramid
from facestream.detector.spots import SCORE, SIDE
from facestream.detector.verification import look
from facestream.evaluation.datasets import Labels
from facestream.evaluation.scoring import distances, excused
from facestream.training.corpus import HARDNESS, Picture, as_examples

_LEAST_SCENES = 50
#: Each gate is this much looser than in use, so that a network also learns what nearly reaches it.
_GATE_SLACK = 0.5
#: A negative's centre is this many sides from every face's, or its side differs by this factor.
_CLEAR_SIDES, _CLEAR_RATIO = 0.55, 2.1


def mine(
    model: Model | None,
    networks: Sequence[Network],
    pictures: Sequence[Picture],
    share: float,
    random: np.random.Generator,
    progress: Progress,
) -> dict[Network, Floats]:
    """New negatives for each network, from about `share` of the scenes."""
    scenes = [index for index, picture in enumerate(pictures) if not picture.is_crop]
    chosen = random.permutation(scenes)[: max(_LEAST_SCENES, round(share * len(scenes)))].tolist()
    found: dict[Network, list[Floats]] = {network: [] for network in networks}
    task = progress.add_task("scanning for false alarms")
    for index in progress.track(chosen, task_id=task):
        anywhere = _random_negatives(pictures[index], index, 12 if model else 300, random)
        alarms = _false_alarms(model, networks, pictures[index], index, random) if model else {}
        for network, examples in found.items():
            examples += [anywhere, alarms.get(network, anywhere[:0])]
    progress.remove_task(task)
    return {network: np.concatenate(examples) for network, examples in found.items()}


def _random_negatives(picture: Picture, index: int, count: int, random: np.random.Generator) -> Floats:
    """Windows anywhere: the first lesson, and what keeps a verifier sound without the coarse scan."""
    width, height = picture.pyramid.width, picture.pyramid.height
    sides = np.minimum(16 / random.uniform(0.08, 1, count), min(width, height))
    spots = np.stack([*random.uniform(0, (width, height), (count, 2)).T, sides, np.full(count, 0.03)], axis=1)
    examples = as_examples(spots, index)
    return examples[_clear(examples, picture.labels, COARSE)]


def _false_alarms(
    model: Model, networks: Sequence[Network], picture: Picture, index: int, random: np.random.Generator
) -> dict[Network, Floats]:
    """What reaches each network and is no face, in a view of the picture that no other round has seen."""
    source = picture.pyramid
    angle = float(random.normal(0, 0.3)) if random.random() < 0.5 else 0.0
    mirror = int(random.choice((-1, 1)))
    axes = np.array([[np.cos(angle) * mirror, -np.sin(angle)], [np.sin(angle) * mirror, np.cos(angle)]])
    centre = np.array([source.width, source.height]) / 2
    back = np.column_stack([axes, centre - 0.5 - axes @ (centre - 0.5)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = Pyramid(cv2.warpAffine(source.octaves[0], back, (source.width, source.height), flags=flags))  # type: ignore[arg-type]

    gates = {name: gate - _GATE_SLACK for name, gate in model.manifest.gates.items()}
    min_face_px = random.uniform(14, 24)
    scales = list(coarse.level_scales(view.width, view.height, SMALLEST_FACE_PX / min_face_px, 2))
    found = {}
    if COARSE in networks:
        found[COARSE] = coarse.find_windows(model, view, scales, gates[COARSE.name], COARSE.face_px).spots
    spots = coarse.find_peaks(model, view, scales, gates[COARSE.name]).spots
    for network in FIRST, SECOND:
        seen = look(model, network, view, spots)
        found[network] = np.column_stack([spots[:, :SCORE], seen[:, SCORE]])
        spots = suppress_repeats(seen[seen[:, SCORE] >= gates[network.name]], 0.6)
    # Some of what stopped at the second verifier goes on too: the judge must not take easy cases on trust.
    easy = found[SECOND][::4] * (1, 1, 1, 0) - (0, 0, 0, 4)
    if model.judge in networks:
        scored = np.column_stack([spots[:, :SCORE], look(model, model.judge, view, spots)[:, SCORE]])
        found[model.judge] = np.concatenate([scored, easy])

    negatives = {}
    for network in networks:
        examples = as_examples(found[network], index, angle, mirror)
        examples[:, :2] = (examples[:, :2] - centre) @ axes.T + centre
        examples[:, HARDNESS] = 0.5 + 0.5 * np.tanh(examples[:, HARDNESS] / 2)
        inside = (np.abs(examples[:, :2] - centre) < centre).all(axis=1)
        negatives[network] = examples[inside & _clear(examples, picture.labels, network)]
    return negatives


def _clear(spots: Floats, labels: Labels, network: Network) -> NDArray[np.bool_]:
    """Whether each spot is far enough from every face to be a negative."""
    # A coarse window stands for a whole square of places and an octave of sizes.
    slack = 1.15 if network is COARSE else 1
    faces = np.concatenate([labels.faces, labels.ignored])
    sizes = spots[:, None, SIDE] / faces[:, SIDE]
    near = distances(spots, faces) < slack * _CLEAR_SIDES * np.maximum(spots[:, None, SIDE], faces[:, SIDE])
    alike = (sizes < _CLEAR_RATIO) & (sizes > 1 / _CLEAR_RATIO)
    return np.asarray(~(near & alike).any(axis=1) & ~excused(spots, labels.ignored))
