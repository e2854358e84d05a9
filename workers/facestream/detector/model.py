"""A model folder: its ONNX networks, and the gates and calibration measured for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, cast

import cv2
import msgspec
import numpy as np

from facestream.detector.grey import Floats, Image
from facestream.errors import SettingError

SHIPPED_MODEL = Path(__file__).with_name("weights")
MANIFEST = "model.json"


@dataclass(frozen=True)
class Network:
    """What a network looks at: a square window in which a face has a known side."""

    name: str
    window_px: int
    face_px: float
    coloured: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name}.onnx"

    @property
    def int8_file_name(self) -> str:
        return f"{self.name}.int8.onnx"


#: The coarse network takes faces of 12 to 24 px, one octave, and reports their size against the middle one.
COARSE = Network("coarse", 30, 17)
FIRST = Network("first", 20, 14)
SECOND = Network("second", 20, 14)
#: The judge sees hair and shoulders too, and is asked only where the verifiers are unsure. Its window is the
#: model's choice; this is that of version 1.
JUDGE = Network("judge", 32, 15)
#: Version 1 has a second judge, which sees wider, and is the only network that sees colour.
CONTEXT = Network("context", 24, 9.5, coloured=True)

#: Every network reads log intensity, in which a change of exposure is only an offset.
TONE_OFFSET = 8
_TONES = np.log(np.arange(256, dtype=np.float32) + TONE_OFFSET)


#: The key of the offset for a face that the second verifier is sure of.
UNJUDGED = "unjudged"
GATES = COARSE.name, FIRST.name, SECOND.name
OFFSETS = FIRST.name, SECOND.name, JUDGE.name, UNJUDGED


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1, 2]
    gates: dict[str, float]  # the logit that a window needs to pass a network
    sure: float  # the second verifier's logit above which the judge is not asked
    offsets: dict[str, float]  # added to a last verdict, so that a logit of 0 means the same whoever gave it
    #: Added as well in a dense scan, which tries every place many times.
    scan_offsets: dict[str, float] = {}
    judge_window_px: Annotated[int, msgspec.Meta(ge=16, le=128)] = JUDGE.window_px
    judge_face_px: Annotated[float, msgspec.Meta(ge=4)] = JUDGE.face_px
    #: Detection runs the networks' 8-bit copies. The originals are for further training.
    int8: bool = False

    def __post_init__(self) -> None:
        if self.gates.keys() != set(GATES) or self.offsets.keys() != set(OFFSETS):
            raise ValueError("its gates or offsets do not name the networks")


class Model:
    """Networks load on first use, so a worker holds only those of its stage."""

    def __init__(self, folder: Path | None = None, files: Mapping[str, bytes] | None = None) -> None:
        self._folder, self._files = folder or SHIPPED_MODEL, files
        try:
            self.manifest = msgspec.json.decode(self.read(MANIFEST).decode("utf-8-sig"), type=Manifest)
        except (ValueError, msgspec.DecodeError) as error:
            raise SettingError(f"{self._folder} is not a model folder: {error}") from None
        self.judge = Network(JUDGE.name, self.manifest.judge_window_px, self.manifest.judge_face_px)
        self.sees_colour = self.manifest.version == 1
        self.networks = COARSE, FIRST, SECOND, self.judge, *([CONTEXT] if self.sees_colour else [])
        self._sessions: dict[str, _Session] = {}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """The model whose `files()` these are. It touches no disk."""
        return cls(Path("detector.model"), files)

    def files(self) -> dict[str, bytes]:
        """All that detection needs, by file name."""
        return {name: self.read(name) for name in (MANIFEST, *map(self._file_name, self.networks))}

    def load_all(self) -> None:
        """Refuse now a file that is no network."""
        for network in self.networks:
            self.load(network)

    def read(self, name: str) -> bytes:
        try:
            return self._files[name] if self._files else (self._folder / name).read_bytes()
        except OSError as error:
            raise SettingError(f"{self._folder} is not a model folder: {name}: {error.strerror}") from None

    def load(self, network: Network) -> "_Session":
        if network.name not in self._sessions:
            name = self._file_name(network)
            self._sessions[network.name] = _Session(self.read(name), self._folder / name)
        return self._sessions[network.name]

    def run(self, network: Network, pictures: Image, colours: Image | None = None) -> Floats:
        """The network's outputs for N x H x W grey pictures, and perhaps the same in N x H x W x 3 BGR."""
        inputs = {"tones": to_tones(pictures)}
        if network.coloured:
            inputs["tints"] = (
                np.zeros_like(inputs["tones"]).repeat(2, axis=1) if colours is None else tints(colours)
            )
        return cast(Floats, self.load(network).run(["outputs"], inputs)[0])

    def _file_name(self, network: Network) -> str:
        return network.int8_file_name if self.manifest.int8 else network.file_name


def to_tones(pictures: Image) -> Floats:
    """N x 1 x H x W log intensities, from N x H x W grey."""
    count, height, width = pictures.shape
    return cast(Floats, cv2.LUT(pictures.reshape(-1, width), _TONES).reshape(count, 1, height, width))


def tints(colours: Image) -> Floats:
    """N x 2 x H x W: the logs of blue over green and red over green, which are 0 in a grey picture."""
    tones = cv2.LUT(colours.reshape(len(colours), -1), _TONES).reshape(colours.shape).transpose(0, 3, 1, 2)
    return cast(Floats, np.subtract(tones[:, 0:3:2], tones[:, 1:2], order="C"))


class _Session:
    """One network on one thread: parallelism comes from worker processes."""

    def __init__(self, onnx: bytes, path: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory plan is made and kept for every new input shape, and shapes here rarely repeat.
        options.enable_mem_pattern = False
        try:
            self.run = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"]).run
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SettingError(f"cannot load the network {path}: {str(error).splitlines()[0]}") from None
