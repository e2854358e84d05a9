"""The five networks in PyTorch, and their way to and from ONNX."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from facestream.detector.coarse import MAP_CELLS, MAP_OFFSETS_PX
from facestream.detector.model import COARSE, CONTEXT, FIRST, JUDGE, SECOND, Network
from facestream.errors import SettingError

#: Kernel, stride, padding and channels of each convolution, then the width of the dense layer.
_SHAPES = {
    COARSE: ([(10, 5, 0, 16), (3, 2, 0, 40), (2, 1, 0, 48), (1, 1, 0, 32)], 0),
    FIRST: ([(4, 2, 0, 16), (3, 2, 0, 32)], 64),
    SECOND: ([(4, 2, 0, 24), (3, 1, 0, 32), (3, 2, 0, 48)], 96),
    CONTEXT: ([(4, 2, 0, 32), (3, 1, 0, 32), (3, 2, 0, 64), (3, 1, 0, 80)], 96),
    JUDGE: ([(4, 2, 0, 32), (3, 1, 0, 32), (3, 2, 1, 64), (3, 1, 0, 64), (3, 1, 0, 96)], 128),
}

#: Added to a window's variance before normalising, so that flat noise is not blown up into a face.
_VARIANCE_FLOOR = 9e-4
#: Brings tints to the spread of normalised intensities.
_TINT_GAIN = 3.0


class Net(nn.Module):
    """Log intensities in; N x 4 out: a shift in x and y (in sides), the log of a resizing, and a logit."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        convolutions, dense = _SHAPES[network]
        layers: list[nn.Module] = []
        channels, size = 3 if network.coloured else 1, network.window_px
        for kernel, stride, padding, width in convolutions:
            layers += [nn.Conv2d(channels, width, kernel, stride, padding, bias=False), nn.BatchNorm2d(width)]
            layers.append(nn.ReLU(inplace=True))
            channels, size = width, (size + 2 * padding - kernel) // stride + 1
        if dense:
            layers += [nn.Flatten(), nn.Linear(channels * size**2, dense), nn.ReLU(), nn.Linear(dense, 4)]
        else:
            layers.append(nn.Conv2d(channels, MAP_CELLS + 1, 1))
        self.layers = nn.Sequential(*layers)
        self.constrain()

    def forward(self, tones: Tensor, tints: Tensor | None = None) -> Tensor:
        if self.network is not COARSE:
            tones = nn.functional.layer_norm(tones, tones.shape[1:], eps=_VARIANCE_FLOOR)
            return torch.as_tensor(
                self.layers(tones if tints is None else torch.cat([tones, tints * _TINT_GAIN], 1))
            )
        outputs = self.layers(tones - tones.mean(dim=(2, 3), keepdim=True)).flatten(1)
        image = outputs[:, :MAP_CELLS]
        shift = image.softmax(1) @ torch.as_tensor(MAP_OFFSETS_PX, device=image.device) / COARSE.face_px
        return torch.cat([shift, outputs[:, MAP_CELLS:], image.logsumexp(1, keepdim=True)], dim=1)

    def constrain(self) -> None:
        """Keep the coarse network's first filters summing to zero, which makes it blind to exposure."""
        if self.network is COARSE:
            filters = next(self.parameters()).data
            filters -= filters.mean(dim=(2, 3), keepdim=True)

    def save(self, path: Path) -> None:
        """Batch norms stay unfolded, for `load`; onnxruntime folds them itself."""
        weights = {name: value.cpu().contiguous().numpy() for name, value in self.state_dict().items()}
        weights = {name: value for name, value in weights.items() if value.ndim}
        steps: list[tuple[str, list[str], dict[str, Any]]] = []
        size = self.network.window_px
        if self.network is not COARSE:
            weights["ones"] = np.ones((size, size), np.float32)
            steps.append(("LayerNormalization", ["ones"], {"axis": 2, "epsilon": _VARIANCE_FLOOR}))
        inputs, nodes = {"tones": 1}, []
        if self.network.coloured:
            inputs["tints"], weights["gain"] = 2, np.array(_TINT_GAIN, np.float32)
            nodes.append(helper.make_node("Mul", ["tints", "gain"], ["gained"]))
            steps.append(("Concat", ["gained"], {"axis": 1}))
        for index, layer in enumerate(self.layers):
            operator, attributes = _operator(layer)
            steps.append(
                (operator, [name for name in weights if name.startswith(f"layers.{index}.")], attributes)
            )
        values = ["tones", *(f"step{index}" for index in range(1, len(steps))), "outputs"]
        for index, (operator, operands, attributes) in enumerate(steps):
            nodes.append(
                helper.make_node(operator, [values[index], *operands], [values[index + 1]], **attributes)
            )
        area: list[str | int] = ["height", "width"] if self.network is COARSE else [size, size]
        graph = helper.make_graph(
            nodes,
            self.network.name,
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, ["count", channels, *area])
                for name, channels in inputs.items()
            ],
            [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(value, name) for name, value in weights.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)

    def load(self, path: Path) -> None:
        stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
        for name, value in self.state_dict().items():
            if value.ndim:
                if name not in stored or stored[name].shape != value.shape:
                    raise SettingError(
                        f"{path} is not a {self.network.name} network that this release trains"
                    )
                value.copy_(torch.tensor(stored[name]))


def _operator(layer: nn.Module) -> tuple[str, dict[str, Any]]:
    if isinstance(layer, nn.Conv2d):
        return "Conv", {"strides": layer.stride, "pads": layer.padding * 2, "kernel_shape": layer.kernel_size}
    if isinstance(layer, nn.BatchNorm2d):
        return "BatchNormalization", {"epsilon": layer.eps}
    if isinstance(layer, nn.Linear):
        return "Gemm", {"transB": 1}
    return "Flatten" if isinstance(layer, nn.Flatten) else "Relu", {}
