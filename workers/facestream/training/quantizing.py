"""Copies of the networks in 8-bit integers, which detection runs: about twice as fast."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from onnxruntime import quantization

from facestream.detector.cascade import Cascade
from facestream.detector.grey import Image
from facestream.detector.model import COARSE, Model, Network, to_tones
from facestream.detector.pyramid import Pyramid
from facestream.detector.settings import DEFAULT_MIN_FACE_PX, Method

#: The range of each layer's values is measured on about this many pictures.
_PICTURES = 150


class _Inputs(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterator[Image]) -> None:
        self._batches = batches

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"tones": to_tones(batch)}


def quantize(model: Model, pictures: Sequence[Pyramid], folder: Path) -> None:
    """The first layer stays in floating point, where it is faster, and so does the last, for exact scores."""
    pictures = pictures[:: 1 + len(pictures) // _PICTURES]
    for network in model.networks:
        folded = _fold_batch_norms(model.read(network.file_name))
        weighted = [node.name for node in folded.graph.node if node.op_type in ("Conv", "Gemm")]
        logging.disable(logging.WARNING)  # it advises steps that are already taken
        quantization.quantize_static(
            folded,
            folder / network.int8_file_name,
            _Inputs(_windows(model, network, pictures)),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Gemm", "Relu", "Flatten"],
            nodes_to_exclude=[weighted[0], weighted[-1]],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            # With weights of 7 bits, processors without VNNI do not overflow, and give the same sums.
            reduce_range=True,
        )
        logging.disable(logging.NOTSET)


def _fold_batch_norms(network: bytes) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        onnxruntime.InferenceSession(network, options)
        folded = onnx.load(options.optimized_model_filepath)
    for index, node in enumerate(folded.graph.node):
        node.name = f"node{index}"
    return folded


def _windows(model: Model, network: Network, pictures: Sequence[Pyramid]) -> Iterator[Image]:
    cascade = Cascade(Method(), model)
    for picture in pictures:
        if network is COARSE:
            yield np.pad(picture.at_scale(0.5), COARSE.window_px // 2, "edge")[None]
        else:
            middle = [(picture.width / 2, picture.height / 2, DEFAULT_MIN_FACE_PX, 0)]
            spots = np.concatenate([cascade.scan(picture, DEFAULT_MIN_FACE_PX), middle], dtype=np.float32)
            yield picture.cut(spots, network.window_px, network.face_px)
