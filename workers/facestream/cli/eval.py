"""`facestream eval`: score the detector on labelled pictures and clips."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from facestream.cli import detection, options
from facestream.errors import SettingError, SourceError


def evaluate(
    context: typer.Context,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH", help="COCO folders; clips with a .jsonl of labels, or folders of them."
        ),
    ],
    false: Annotated[
        list[int] | None,
        typer.Option(
            min=0, help="Give recall at this many false. May be repeated.", show_default="8, 1 in 10 pictures"
        ),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Plot the pictures' curves.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    min_face: detection.MinFace = None,
    threshold: detection.Threshold = None,
    config: Annotated[Path | None, typer.Option(help="Take the settings from a pipeline's file.")] = None,
    model: detection.ModelFolder = None,
    scan: detection.ScanMode = None,
    arbitration: detection.ArbitrationRule = None,
    merge_distance: detection.MergeDistance = None,
    merge_count: detection.MergeCount = None,
    overlap_elimination: detection.OverlapElimination = None,
    overlap_skipping: detection.OverlapSkipping = None,
) -> None:
    """Measure recall and false detections on labelled pictures and clips."""
    options.limit_threads()
    from facestream.detector.cascade import Cascade
    from facestream.evaluation.clips import ClipScore
    from facestream.evaluation.datasets import ANNOTATIONS, find_clips
    from facestream.evaluation.measure import measure_clip, measure_pictures

    settings = detection.settings_from(config, None, context.params)
    camera, cascade = settings.defaults, Cascade(settings.detector)
    folders = [path for path in paths if (path / ANNOTATIONS).exists()]
    clips = [clip for path in paths if path not in folders for clip in find_clips(path)]
    if plot:
        if not folders:
            raise SourceError("--plot needs a COCO folder: clips are scored at one threshold")
        try:
            from facestream.evaluation.plot import plot_curves
        except ModuleNotFoundError:
            raise SettingError("--plot needs matplotlib: install the `plot` extra") from None

    curves = {str(folder): measure_pictures(folder, camera, cascade) for folder in folders}
    scored = {str(clip): measure_clip(clip, camera, cascade) for clip in clips}
    report: dict[str, Any] = {"threshold": camera.picture_threshold, "pictures": {}, "clips": {}}
    for name, curve in curves.items():
        counts = false or sorted({8, round(curve.pictures / 10)})
        report["pictures"][name] = curve.figures(camera.picture_threshold) | {
            "recall_at_false": {count: round(curve.recall_at(count), 4) for count in counts}
        }
    report["clips"] = {name: curve.figures(0) for name, curve in scored.items()}
    if scored:
        report["clips_threshold"] = camera.video_threshold
        report["all_clips"] = vars(ClipScore.of(list(scored.values())))
    print(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))
    if plot:
        plot_curves(curves, camera.picture_threshold, plot)


def _lines(report: dict[str, Any]) -> list[str]:
    lines = []
    for unit, part in ("pictures", "pictures"), ("frames", "clips"):
        for name, figures in report[part].items():
            recall = (
                f"recall {figures['recall']:.1%} of {figures['faces']} faces"
                if figures["faces"]
                else "no faces"
            )
            lines.append(f"{name}: {recall}, {figures['false']} false in {figures['images']} {unit}")
            lines += [f"  at {n} false: {each:.1%}" for n, each in figures.get("recall_at_false", {}).items()]
    if total := report.get("all_clips"):
        recall = "too few faces for recall" if total["recall"] is None else f"recall {total['recall']:.1%}"
        lines.append(
            f"all clips: {recall}, {total['false_per_1000_frames']:.1f} false per 1,000 frames with people, "
            f"{total['empty_false_per_1000_frames']:.1f} in empty clips"
        )
    return lines
