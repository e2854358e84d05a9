"""Each track's best face, on its way from arbitrate to the sink worker."""

import logging
from collections.abc import Sequence

from facestream.sinks.snapshots import cut
from facestream.stages.messages import Box
from facestream.transport.connection.link import TROUBLE, Link
from facestream.transport.streams import snapshots

log = logging.getLogger(__name__)


def offer(link: Link, camera: str, best: Sequence[tuple[str, Box]], frame_jpeg: bytes) -> None:
    """Pass on the faces of one frame. No snapshot is worth a result, so errors are only logged."""
    faces = cut(frame_jpeg, [box for _, box in best])
    try:
        snapshots.add(link, camera, zip([track_id for track_id, _ in best], faces, strict=True))
    except TROUBLE as error:
        log.warning("a snapshot of %s was lost: %s", camera, link.explain(error))
