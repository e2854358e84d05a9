"""The four networks in PyTorch, and their way to and from ONNX."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from facestream.detector.coarse import MAP_CELLS, MAP_OFFSETS_PX
from facestream.detector.model import COARSE, FIRST, JUDGE, SECOND, Model, Network
from facestream.errors import SettingError


class Shape(NamedTuple):
    convolutions: list[tuple[int, int, int, int]]  # kernel, stride, padding and channels
    dense: int  # the width of the layer after them; the coarse network has none


#: A new model's networks. Channels come in sixteens, which is how onnxruntime computes them.
SHAPES = {
    COARSE: Shape([(10, 5, 0, 32), (3, 2, 0, 48), (2, 1, 0, 48), (1, 1, 0, 32)], 0),
    FIRST: Shape([(4, 2, 0, 32), (3, 2, 0, 32)], 64),
    SECOND: Shape([(4, 2, 0, 32), (3, 1, 0, 32), (3, 2, 0, 64)], 96),
    Network(JUDGE.name, 40, 16): Shape(
        [(4, 2, 1, 32), (3, 2, 1, 48), (3, 1, 0, 64), (3, 2, 1, 96), (3, 1, 0, 128)], 128
    ),
}

#: Added to a window's variance before normalising, so that flat noise is not blown up into a face.
_VARIANCE_FLOOR = 9e-4
#: Where a processor has instructions for bfloat16, training in it is half as fast again.
_CPU_HAS_BFLOAT16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class Net(nn.Module):
    """Log intensities in; N x 4 out: a shift in x and y (in sides), the log of a resizing, and a logit."""

    def __init__(self, network: Network, shape: Shape) -> None:
        super().__init__()
        self.network = network
        layers: list[nn.Module] = []
        channels, size = 1, network.window_px
        for kernel, stride, padding, width in shape.convolutions:
            layers += [nn.Conv2d(channels, width, kernel, stride, padding, bias=False), nn.BatchNorm2d(width)]
            layers.append(nn.ReLU(inplace=True))
            channels, size = width, (size + 2 * padding - kernel) // stride + 1
        if dense := shape.dense:
            layers += [nn.Flatten(), nn.Linear(channels * size**2, dense), nn.ReLU(), nn.Linear(dense, 4)]
        else:
            layers.append(nn.Conv2d(channels, MAP_CELLS + 1, 1))
        self.layers = nn.Sequential(*layers)
        self.constrain()

    @classmethod
    def of(cls, model: Model, network: Network) -> Self:
        """A trained network, in the shape that its file has."""
        try:
            graph = onnx.load_from_string(model.read(network.file_name)).graph
            stored = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
            net = cls(network, _shape_of(graph, stored))
            net.load_state_dict(
                {name: stored[name] if value.ndim else value for name, value in net.state_dict().items()}
            )
        except (DecodeError, KeyError, RuntimeError):
            raise SettingError(f"{network.file_name} was not written by `facestream train`") from None
        return net

    def features(self, tones: Tensor) -> Tensor:
        """What the last layer sees."""
        if self.network is COARSE:
            tones = tones - tones.mean(dim=(2, 3), keepdim=True)
        else:
            tones = nn.functional.layer_norm(tones, tones.shape[1:], eps=_VARIANCE_FLOOR)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training and _CPU_HAS_BFLOAT16):
            for layer in list(self.layers)[:-1]:
                tones = layer(tones)
        return tones.float()

    def forward(self, tones: Tensor) -> Tensor:
        outputs: Tensor = self.layers[-1](self.features(tones)).flatten(1)
        if self.network is not COARSE:
            return outputs
        image = outputs[:, :MAP_CELLS]
        shift = image.softmax(1) @ torch.as_tensor(MAP_OFFSETS_PX, device=image.device) / COARSE.face_px
        return torch.cat([shift, outputs[:, MAP_CELLS:], image.logsumexp(1, keepdim=True)], dim=1)

    def constrain(self) -> None:
        """Keep the coarse network's first filters summing to zero, which makes it blind to exposure."""
        if self.network is COARSE:
            filters = next(self.parameters()).data
            filters -= filters.mean(dim=(2, 3), keepdim=True)

    def save(self, path: Path) -> None:
        """Batch norms stay unfolded, so that training can go on; onnxruntime folds them itself."""
        weights = {name: value.cpu().contiguous().numpy() for name, value in self.state_dict().items()}
        weights = {name: value for name, value in weights.items() if value.ndim}
        steps: list[tuple[str, list[str], dict[str, Any]]] = []
        size = self.network.window_px
        if self.network is not COARSE:
            weights["ones"] = np.ones((size, size), np.float32)
            steps.append(("LayerNormalization", ["ones"], {"axis": 2, "epsilon": _VARIANCE_FLOOR}))
        for index, layer in enumerate(self.layers):
            operator, attributes = _operator(layer)
            steps.append(
                (operator, [name for name in weights if name.startswith(f"layers.{index}.")], attributes)
            )
        values = ["tones", *(f"step{index}" for index in range(1, len(steps))), "outputs"]
        nodes = [
            helper.make_node(operator, [values[index], *operands], [values[index + 1]], **attributes)
            for index, (operator, operands, attributes) in enumerate(steps)
        ]
        area: list[str | int] = ["height", "width"] if self.network is COARSE else [size, size]
        graph = helper.make_graph(
            nodes,
            self.network.name,
            [helper.make_tensor_value_info("tones", TensorProto.FLOAT, ["count", 1, *area])],
            [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(value, name) for name, value in weights.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)

    def save_last_layer(self, path: Path) -> None:
        """Into the network's 8-bit copy, which keeps that layer as it is."""
        copy, last = onnx.load(path), f"layers.{len(self.layers) - 1}."
        for stored in copy.graph.initializer:
            if stored.name.startswith(last):
                stored.CopyFrom(numpy_helper.from_array(self.state_dict()[stored.name].numpy(), stored.name))
        onnx.save(copy, path)


def _operator(layer: nn.Module) -> tuple[str, dict[str, Any]]:
    if isinstance(layer, nn.Conv2d):
        return "Conv", {"strides": layer.stride, "pads": layer.padding * 2, "kernel_shape": layer.kernel_size}
    if isinstance(layer, nn.BatchNorm2d):
        return "BatchNormalization", {"epsilon": layer.eps}
    if isinstance(layer, nn.Linear):
        return "Gemm", {"transB": 1}
    return "Flatten" if isinstance(layer, nn.Flatten) else "Relu", {}


def _shape_of(graph: onnx.GraphProto, stored: dict[str, Tensor]) -> Shape:
    convolutions, dense = [], 0
    for node in [node for node in graph.node if node.op_type in ("Conv", "Gemm")][:-1]:
        width = len(stored[node.input[1]])
        if node.op_type == "Gemm":
            dense = width
        else:
            given = {each.name: each.ints[0] for each in node.attribute if each.ints}
            convolutions.append((given["kernel_shape"], given["strides"], given["pads"], width))
    return Shape(convolutions, dense)
