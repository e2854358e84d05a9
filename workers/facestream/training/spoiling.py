"""What happens to a face on its way to a recorder: things in front of it, poor light, blur and compression.

Faces and negatives are spoiled alike, so that no kind of damage becomes a sign of a face.
"""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from facestream.detector.grey import Floats, Image
from facestream.detector.model import to_tones

_NOISE = torch.randn(1 << 21, generator=torch.Generator().manual_seed(0))


def spoil(windows: Image, faces: Floats, random: np.random.Generator) -> Tensor:
    """N x 1 x side x side log intensities, from a batch of windows that ends with negatives.

    `faces` is N x 3: where in each window a face is or would be, from its centre, and its side, in pixels.
    """
    _cover(windows, faces, random)
    _blur(windows, random)
    windows = _light(windows, random)
    _compress(windows, random)
    return torch.from_numpy(to_tones(windows))


def _some(windows: Image, share: float, random: np.random.Generator) -> NDArray[np.intp]:
    return np.flatnonzero(random.random(len(windows)) < share)


def _cover(windows: Image, faces: Floats, random: np.random.Generator) -> None:
    count, size = windows.shape[:2]
    ramp = np.arange(size, dtype=np.float32) - (size - 1) / 2

    def choose(share: float) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Some windows, and each pixel's place across and down their faces, in sides."""
        chosen = _some(windows, share, random)
        x, y, side = faces[chosen].T[:, :, None, None].astype(np.float32)
        return chosen, (ramp - x) / side, (ramp[:, None] - y) / side

    def draw(low: float, high: float) -> Floats:
        return random.uniform(low, high, (len(chosen), 1, 1)).astype(np.float32)

    def blend(covers: Floats | Image, depth: NDArray[np.floating]) -> None:
        """Lay `covers` on where `depth`, in sides, is positive, with a soft edge."""
        under = windows[chosen].astype(np.float32)
        windows[chosen] = under + (covers - under) * (10 * depth + 0.5).clip(0, 1)

    # Anything in front, up to the face's middle: a negative from the batch's end, upside down.
    chosen, x, y = choose(0.08)
    direction = draw(0, 2 * np.pi)
    covers = windows[random.integers(count * 3 // 4, count, len(chosen))][:, ::-1]
    blend(covers, np.cos(direction) * x + np.sin(direction) * y - draw(0.1, 0.6))
    # A mask.
    chosen, x, y = choose(0.025)
    shade = draw(20, 200) + 0.15 * windows[chosen]
    blend(shade, 0.3 - np.hypot(0.7 * x, y - draw(0.28, 0.38)))
    # A cap or a hood.
    chosen, x, y = choose(0.04)
    brim = draw(-0.4, -0.2) + draw(-0.2, 0.2) * x + draw(0, 0.8) * x * x
    shade = 200 * draw(0.2, 1) ** 2 + 0.15 * windows[chosen]
    blend(shade, np.minimum(brim - y, draw(0.55, 0.7) - np.hypot(x, 0.9 * (y + 0.2))))
    # A head that is darker than its scene: dark skin, or light from behind.
    chosen, x, y = choose(0.1)
    blend(windows[chosen] * draw(0.3, 0.8), 0.4 * (draw(0.5, 0.65) - np.hypot(x, 0.75 * y)))


def _blur(windows: Image, random: np.random.Generator) -> None:
    """Movement, as a streak or as the two fields of interlaced video; and a camera's sharpening."""
    streak = np.zeros((5, 5), np.float32)
    direction, length = random.normal(0, 0.6), random.uniform(0.7, 2)
    for step in np.linspace(-length, length, random.choice((2, 7, 7))):
        streak[round(2 + step * np.sin(direction)), round(2 + step * np.cos(direction))] += 1
    sharpen = -random.uniform(0.3, 1) * np.outer((1, 2, 1), (1, 2, 1)) / 16
    sharpen[1, 1] += 1 - sharpen.sum()
    for share, kernel in (0.12, streak / streak.sum()), (0.08, sharpen):
        if len(chosen := _some(windows, share, random)):
            column = cv2.filter2D(windows[chosen].reshape(-1, windows.shape[2]), -1, kernel)
            windows[chosen] = column.reshape(-1, *windows.shape[1:])


def _light(windows: Image, random: np.random.Generator) -> Image:
    """Another contrast and exposure; and for some, uneven light, darkness, haze or noise."""
    count, size = windows.shape[:2]

    def draw(share: float, low: float, high: float) -> Tensor:
        """For `share` of the windows a number from `low` to `high`; for the others 0."""
        values = random.uniform(low, high, count) * (random.random(count) < share)
        return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1)

    ramp = torch.linspace(-1, 1, size)
    light = torch.from_numpy(windows).float().add_(0.5).div_(256).log_()
    light.mul_(draw(0.7, -0.4, 0.4).exp())
    light.add_(draw(0.25, -0.6, 0.6) * ramp + draw(0.6, -0.4, 0.35) + draw(0.15, -1.8, -0.4))
    light.add_(draw(0.2, -0.5, 0.5) * ramp[:, None]).exp_()
    haze = draw(0.15, 0, 0.4)
    light.mul_(255 * (1 - haze)).add_(255 * haze * draw(1, 0, 0.8))
    start = int(random.integers(len(_NOISE) - light.numel()))
    light.addcmul_(_NOISE[start : start + light.numel()].view_as(light), draw(0.3, 0, 2) + draw(0.08, 0, 5))
    return np.asarray(light.round_().clamp_(0, 255).byte())


def _compress(windows: Image, random: np.random.Generator) -> None:
    if len(chosen := _some(windows, 0.15, random)):
        column = windows[chosen].reshape(-1, windows.shape[2])
        _, jpeg = cv2.imencode(".jpg", column, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 85))))
        windows[chosen] = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)).reshape(-1, *windows.shape[1:])
