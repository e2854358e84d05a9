"""What a user can set about detection. `Detector`, the command line and `pipeline.yaml` share it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Scan = Literal["guided", "region", "exhaustive"]
Arbitration = Literal["and", "or", "first", "second"]

DEFAULT_MIN_FACE_PX = 24.0
#: Training calibrates scores so that this threshold gives about one false face in 10 photographs.
DEFAULT_THRESHOLD = 0.5
#: Video gives every face, true or false, many tries.
DEFAULT_VIDEO_THRESHOLD = 0.6


class Sensitivity(BaseModel):
    """What counts as a face in a picture."""

    min_face: float = Field(default=DEFAULT_MIN_FACE_PX, ge=8, le=4096)
    threshold: float = Field(default=DEFAULT_THRESHOLD, gt=0, lt=1)


class Method(BaseModel):
    """Which of the paper's systems runs, and with which weights."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: Path | None = Field(
        default=None, description="A folder written by `facestream train`; else the shipped model."
    )
    scan: Scan = Field(default="guided", description="Which windows are verified.")
    arbitration: Arbitration = Field(default="and", description="How the two verifiers' answers combine.")
    merge_distance: int = Field(
        default=2,
        ge=0,
        le=8,
        description="d of threshold(d, n): steps of position and scale that count as one place.",
    )
    merge_count: int | None = Field(
        default=None,
        ge=1,
        le=100,
        description="n of threshold(d, n): detections that a place needs. By default 1 for `guided`, else 3.",
    )
    overlap_elimination: bool = Field(default=True, description="Keep only the best of overlapping faces.")
    overlap_skipping: bool = Field(
        default=True, description="Skip windows inside a larger face already found."
    )
