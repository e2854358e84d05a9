"""A probe's report in words: what the camera sends, and what an installer should change."""

import math
from statistics import median

from facestream.offline.probe import Report
from facestream.sources.standby import MAX_KEY_INTERVAL_SECONDS

#: From this many times `min_face`, and this many pixels, recall is near its best: see docs/placement.md.
_COMFORT, _COMFORTABLE_PX = 1.25, 32
_LEAST_MIN_FACE_PX = 12
_SUBSTREAM_LINES = 360


def summary(report: Report) -> str:
    picture = f"{report.codec} {report.size[0]}x{report.size[1]}"
    if not report.rate:
        return f"{picture}, one frame"
    keys = f", a key frame every {report.key_interval_seconds:.2g} s" if report.key_interval_seconds else ""
    return (
        f"{picture} at {report.rate:.3g} fps{keys}; {report.analysed_rate:.3g} a second analysed, "
        f"for faces from {report.min_face_px:.0f} px; {report.cores:.1%} of a core "
        f"(decoding {report.decoding:.1%}, analysis {report.analysis:.1%})"
    )


def findings(report: Report) -> list[str]:
    """One sentence on the faces seen, and then one for each thing to change."""
    sides = sorted(median(track) for track in report.face_sides_px.values())
    lines = [_seen(report, sides), *_on_faces(report, sides)]
    if report.damaged:
        lines.append(f"Damaged frames: {report.damaged}.")
    if report.camera.live and report.has_ended:
        lines.append(
            f"The stream ended after {report.seconds:.1f} s. In `run`, the camera would keep going down."
        )
    elif report.camera.live and report.rate:
        lines += _on_cost(report, sides)
    return lines


def _seen(report: Report, sides: list[float]) -> str:
    within = f" in {report.seconds:.0f} s" if report.seconds >= 1 else ""
    if not sides:
        hint = " Give --seconds 30, and have somebody walk past." if report.camera.live else ""
        return f"No face{within}.{hint if not (report.better_turn or report.missed_px) else ''}"
    sizes = " to ".join(dict.fromkeys(f"{side:.0f}" for side in (sides[0], sides[-1])))
    count = f"{len(sides)} face{'s' * (len(sides) > 1)}"
    return f"{count}{within}, of {sizes} px; min_face is {report.min_face_px:.0f}."


def _on_faces(report: Report, sides: list[float]) -> list[str]:
    if report.better_turn:
        degrees = (report.camera.rotate + report.better_turn) % 360
        return [f"Faces show when the picture is turned: set `rotate: {degrees}`."]
    smallest = min(filter(None, [report.missed_px, *sides[:1]]), default=math.inf)
    lower = f"set `min_face: {max(_LEAST_MIN_FACE_PX, min(report.min_face_px, smallest / _COMFORT)):.0f}`"
    if smallest < _COMFORTABLE_PX / _COMFORT:
        remedy = "use a larger stream, zoom in, or move the camera closer"
        return [f"Faces of {smallest:.0f} px are too small to find well: {remedy}. Failing that, {lower}."]
    if smallest < report.min_face_px * _COMFORT:
        return [f"Faces of {smallest:.0f} px are under or near min_face: {lower}."]
    return []


def _on_cost(report: Report, sides: list[float]) -> list[str]:
    camera, lines, height = report.camera, [], min(report.size)
    interval = report.key_interval_seconds
    if camera.kind == "url" and height >= 2 * _SUBSTREAM_LINES and not report.missed_px:
        enough = max(_SUBSTREAM_LINES, math.ceil(height * _COMFORTABLE_PX / sides[0])) if sides else 0
        if not sides:
            lines.append(f"A substream would cost far less, if faces are {_COMFORTABLE_PX} px or more in it.")
        elif enough <= height * 3 / 4:
            lines.append(f"A substream of {enough} lines or more would show these faces, and cost far less.")
    if camera.kind == "url" and interval != 0 and report.rate > 1.4 * camera.fps:
        lines.append(
            f"Frames that are not analysed still cost: lower the camera's own rate to {camera.fps:g} fps."
        )
    if interval and interval <= MAX_KEY_INTERVAL_SECONDS:
        # In standby, one frame for each key frame is analysed.
        asleep = report.key_frame_decoding + report.analysis * min(1, 1 / interval / report.analysed_rate)
        if (saving := 1 - asleep / report.cores) > 0:
            verb = "Standby saves" if camera.standby else "`standby: true` would save"
            lines.append(
                f"{verb} about {saving:.0%} of this while nothing moves; "
                f"it can miss a visit of under {interval:.2g} s."
            )
    elif interval or (interval is None and report.has_key_frames):
        lines.append(
            "Key frames are too rare for standby, and slow each recovery: set one every 2 s in the camera."
        )
    return lines
