"""The curve of recall against false detections, as a picture."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from facestream.errors import SettingError
from facestream.evaluation.scoring import Curve


def plot_curves(curves: Mapping[str, Curve], threshold: float, path: Path) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel="False detections", ylabel="Recall, %", ylim=(0, 100), xscale="symlog")
    for name, curve in curves.items():
        recalls = 100 * curve.recalls()
        (line,) = axes.step(range(len(recalls)), recalls, where="post", label=name)
        axes.plot(
            curve.false_above(threshold), 100 * curve.recall_above(threshold), "o", color=line.get_color()
        )
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="lower right", title=f"Dots: threshold {threshold}").get_texts():
        text.set_parse_math(False)
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        raise SettingError(f"--plot {path}: {error}") from None
