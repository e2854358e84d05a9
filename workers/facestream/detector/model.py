"""A model folder: five ONNX networks, and the gates and calibration measured for them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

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


#: The coarse network takes faces of 12 to 24 px, one octave, and reports their size against the middle one.
COARSE = Network("coarse", 30, 17)
FIRST = Network("first", 20, 14)
SECOND = Network("second", 20, 14)
#: The arbitration network sees hair and shoulders too, and is asked only where the verifiers are unsure.
JUDGE = Network("judge", 32, 15)
#: The other judge sees wider still, and is the only network that sees colour, where there is any.
CONTEXT = Network("context", 24, 9.5, coloured=True)
NETWORKS = COARSE, FIRST, SECOND, CONTEXT, JUDGE

#: Every network reads log intensity, in which a change of exposure is only an offset.
TONE_OFFSET = 8
_TONES = np.log(np.arange(256, dtype=np.float32) + TONE_OFFSET)


#: The key of the offset for a face that the second verifier is sure of.
UNJUDGED = "unjudged"
GATES = COARSE.name, FIRST.name, SECOND.name
OFFSETS = FIRST.name, SECOND.name, JUDGE.name, UNJUDGED


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1]
    gates: dict[str, float]  # the logit that a window needs to pass a network
    sure: float  # the second verifier's logit above which the judges are not asked
    offsets: dict[str, float]  # added to a last verdict, so that a logit of 0 means the same whoever gave it

    def __post_init__(self) -> None:
        if self.gates.keys() != set(GATES) or self.offsets.keys() != set(OFFSETS):
            raise ValueError("its gates or offsets do not name the networks")


class Model:
    def __init__(self, folder: Path | None = None, manifest: Manifest | None = None) -> None:
        self.folder = folder or SHIPPED_MODEL
        self.manifest = manifest or _read_manifest(self.folder)
        self._sessions: dict[str, _Session] = {}

    def path(self, network: Network) -> Path:
        return self.folder / network.file_name

    def load(self, network: Network) -> "_Session":
        if network.name not in self._sessions:
            self._sessions[network.name] = _Session(self.path(network))
        return self._sessions[network.name]

    def run(self, network: Network, pictures: Image, colours: Image | None = None) -> Floats:
        """The network's outputs for N x H x W grey pictures, and perhaps the same in N x H x W x 3 BGR."""
        count, height, width = pictures.shape
        tones = cv2.LUT(pictures.reshape(-1, width), _TONES).reshape(count, 1, height, width)
        inputs = {"tones": tones}
        if network.coloured:
            inputs["tints"] = (
                np.zeros((count, 2, height, width), np.float32) if colours is None else tints(colours)
            )
        return cast(Floats, self.load(network).run(["outputs"], inputs)[0])


def tints(colours: Image) -> Floats:
    """N x 2 x H x W: the logs of blue over green and red over green, which are 0 in a grey picture."""
    tones = cv2.LUT(colours.reshape(len(colours), -1), _TONES).reshape(colours.shape).transpose(0, 3, 1, 2)
    return cast(Floats, np.subtract(tones[:, 0:3:2], tones[:, 1:2], order="C"))


def _read_manifest(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_text("utf-8-sig"), type=Manifest)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise SettingError(f"{folder} is not a model folder: {error}") from None


class _Session:
    """One network on one thread: parallelism comes from worker processes."""

    def __init__(self, path: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory plan is made and kept for every new input shape, and shapes here rarely repeat.
        options.enable_mem_pattern = False
        try:
            self.run = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SettingError(f"cannot load the network {path}: {str(error).splitlines()[0]}") from None
