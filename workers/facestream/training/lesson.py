"""Gradient descent for one network, on examples drawn more often the harder they last proved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facestream.detector.coarse import STEP_PX
from facestream.detector.grey import Floats
from facestream.detector.model import COARSE, FIRST, JUDGE, SECOND, Network
from facestream.detector.spots import SIDE
from facestream.training import spoiling, windows
from facestream.training.corpus import ANGLE, HARDNESS, MIRROR, Picture, as_examples
from facestream.training.networks import Net


@dataclass(frozen=True)
class Recipe:
    samples: int  # at an effort of 1
    batch: int
    shift_sides: float  # spread of a face about the window's centre: what the network before leaves
    log_scale: float  # the same for its size
    weight_decay: float
    #: Negatives are drawn by their hardness to this power. The last network decides on the very worst alone.
    focus: float = 1


RECIPES = {
    COARSE.name: Recipe(24_000_000, 512, 0, 0, 0.01),
    FIRST.name: Recipe(15_000_000, 512, 0.11, 0.17, 0.01),
    SECOND.name: Recipe(11_000_000, 256, 0.075, 0.12, 0.02),
    JUDGE.name: Recipe(7_500_000, 192, 0.06, 0.10, 0.04, focus=1.8),
}

_FACE_SHARE = 0.36
_MAX_NEGATIVES = 1_500_000
_STEPS_PER_DRAW = 40
_MATRIX_RATE, _VECTOR_RATE = 0.016, 0.005
#: The coarse network's sizes, against its middle one: an octave, and a margin that neighbouring levels share.
_COARSE_LOG_SCALES = -0.46, 0.40


class Learner:
    """A network with its examples. Matrices take Muon's steps, which need fewer samples than Adam's."""

    def __init__(self, net: Net, pictures: Sequence[Picture], device: torch.device) -> None:
        self.net = net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = device
        self.recipe = RECIPES[net.network.name]
        self._pictures = pictures
        self._faces = np.concatenate(
            [as_examples(each.labels.faces, index) for index, each in enumerate(pictures)]
        )
        self._faces[:, HARDNESS] = 0.3
        self._face_weights = np.concatenate([picture.face_weights for picture in pictures])
        self._negatives = self._faces[:0]
        *self._matrices, head = [weights for weights in net.parameters() if weights.ndim > 1]
        self._momenta = [torch.zeros_like(weights) for weights in self._matrices]
        rest = [head, *(weights for weights in net.parameters() if weights.ndim == 1)]
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def state(self) -> dict[str, Any]:
        examples = torch.from_numpy(self._faces), torch.from_numpy(self._negatives)
        adam = self._adam.state_dict()
        return {"net": self.net.state_dict(), "momenta": self._momenta, "adam": adam, "examples": examples}

    def restore(self, state: dict[str, Any]) -> None:
        self.net.load_state_dict(state["net"])
        self._momenta = [momentum.to(self.device) for momentum in state["momenta"]]
        self._adam.load_state_dict(state["adam"])
        self._faces, self._negatives = (examples.numpy() for examples in state["examples"])

    def add_negatives(self, found: Floats, random: np.random.Generator) -> None:
        pool = np.concatenate([self._negatives, found])
        if len(pool) > _MAX_NEGATIVES:
            pool = pool[np.argsort(random.random(len(pool)) / (0.02 + pool[:, HARDNESS]))[:_MAX_NEGATIVES]]
        self._negatives = pool

    @property
    def face_hardness(self) -> Floats:
        return self._faces[:, HARDNESS]

    def study(
        self, rates: Floats, doubts: Floats, random: np.random.Generator, advance: Callable[[int], None]
    ) -> None:
        """One step for each of `rates` (0 to 1). Updates the hardness of the examples that it draws.

        `doubts` is how hard each face is for the last network. The hardest of all are wrong labels, or show
        nothing that could pass it, so no network spends much on them.
        """
        faces, negatives = self._faces, self._negatives
        face_count = round(self.recipe.batch * _FACE_SHARE)
        negative_count = self.recipe.batch - face_count
        for start in range(0, len(rates), _STEPS_PER_DRAW):
            part = rates[start : start + _STEPS_PER_DRAW]
            face_odds = self._face_weights * (0.08 + faces[:, HARDNESS]) * (1.1 - doubts)
            negative_odds = (0.012 + np.minimum(negatives[:, HARDNESS], 0.55)) ** self.recipe.focus
            face_draws = _draw(face_odds, (len(part), face_count), random)
            negative_draws = _draw(negative_odds, (len(part), negative_count), random)
            for rate, face, negative in zip(part.tolist(), face_draws, negative_draws, strict=True):
                examples = np.concatenate([faces[face], negatives[negative]])
                errors = self._step(*self._batch(examples, face_count, random), rate)
                faces[face, HARDNESS] += 0.5 * (errors[:face_count] - faces[face, HARDNESS])
                negatives[negative, HARDNESS] += 0.5 * (errors[face_count:] - negatives[negative, HARDNESS])
            advance(len(part))

    def _batch(self, examples: Floats, face_count: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Windows about the examples, faces first, and the move that would centre each face."""
        count, network = len(examples), self.net.network
        is_face = np.arange(count) < face_count
        moves = random.normal(0, 1, (count, 3)) * (0.04, 0.04, 0.06)
        moves[:face_count] = _face_moves(network, face_count, random)
        tilt = np.where(is_face, np.where(random.random(count) < 0.15, 0.4, 0.12), 0.08)
        examples[:, ANGLE] += random.normal(0, tilt)
        examples[:, MIRROR] *= random.choice((-1, 1), count)
        axes = windows.frames(examples, np.exp(random.normal(0, 0.055, count)))
        examples[:, SIDE] /= np.exp(moves[:, 2])
        examples[:, :2] -= (axes @ moves[:, :2, None])[:, :, 0] * examples[:, SIDE, None]
        bias = random.uniform(0, 0.7, count) + 0.6 * (random.random(count) < 0.15)
        cut = windows.cut(self._pictures, examples, axes, network, bias)
        faces = np.column_stack([moves[:, :2], np.exp(moves[:, 2])]) * network.face_px
        return spoiling.spoil(cut, faces, random), torch.from_numpy(moves[:face_count]).float()

    def _step(self, tones: Tensor, moves: Tensor, rate: float) -> Floats:
        """Learn from one batch, and return how wrong each answer was."""
        outputs = self.net(tones.to(self.device))
        truth = (torch.arange(len(outputs), device=self.device) < len(moves)).float()
        loss = functional.binary_cross_entropy_with_logits(outputs[:, 3], truth)
        loss += 1.5 * functional.smooth_l1_loss(outputs[: len(moves), :3], moves.to(self.device), beta=0.08)
        self.net.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._adam.param_groups[0]["lr"] = rate * _VECTOR_RATE
        self._adam.step()
        with torch.no_grad():
            for weights, momentum in zip(self._matrices, self._momenta, strict=True):
                assert weights.grad is not None
                momentum.lerp_(weights.grad, 0.08)
                step = _orthogonal(weights.grad.lerp(momentum, 0.92).flatten(1)).view(weights.shape)
                weights.mul_(1 - rate * _MATRIX_RATE * self.recipe.weight_decay).sub_(
                    step, alpha=rate * _MATRIX_RATE
                )
            self.net.constrain()
            return np.asarray((outputs[:, 3].sigmoid() - truth).abs().cpu())


def _face_moves(network: Network, count: int, random: np.random.Generator) -> Floats:
    if network is COARSE:
        reach = 0.53 * STEP_PX / COARSE.face_px
        low, high = _COARSE_LOG_SCALES
        return np.asarray(random.uniform((-reach, -reach, low), (reach, reach, high), (count, 3)), np.float32)
    recipe = RECIPES[network.name]
    spread = recipe.shift_sides, recipe.shift_sides, recipe.log_scale
    return np.asarray(random.normal(0, 1, (count, 3)).clip(-2.7, 2.7) * spread, np.float32)


def _draw(odds: Floats, shape: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    totals = odds.cumsum(dtype=np.float64)
    return np.asarray(totals.searchsorted(random.random(shape) * totals[-1]))


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps with Muon's coefficients."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
