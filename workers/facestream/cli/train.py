"""`facestream train`."""

from pathlib import Path
from typing import Annotated

import typer

from facestream.errors import SettingError

_SITE_EFFORT = 0.02


def train(
    data: Annotated[list[Path], typer.Argument(help="COCO folders: pictures and an annotations.json.")],
    out: Annotated[Path, typer.Option(help="The model folder to write. Repeat the command to resume.")],
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="A model folder to go on from, or `shipped`."),
    ] = None,
    negatives: Annotated[
        list[Path] | None, typer.Option(help="A video or folder of pictures with no faces. May be repeated.")
    ] = None,
    effort: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1000,
            help="Length of training. By default 1, two hours of a core; 0.02 to refine.",
        ),
    ] = None,
    only: Annotated[
        str | None, typer.Option(help="With --from, the networks to train: such as first,judge.")
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(min=1, max=100, help="Bootstrap rounds: 8, or 3 to refine.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    threads: Annotated[int | None, typer.Option(min=1, help="CPU threads; one a core by default.")] = None,
) -> None:
    """Train the networks by the bootstrap, or teach a model the false faces of one site."""
    try:
        import torch

        from facestream.training import bootstrap
    except ModuleNotFoundError as error:
        raise SettingError(f"training needs {error.name}: install the `train` extra") from None
    import cv2
    from rich.console import Console
    from rich.progress import Progress

    from facestream.detector.model import SHIPPED_MODEL
    from facestream.training.lesson import RECIPES

    names = list(RECIPES)
    chosen = [name.strip() for name in only.split(",")] if only else names
    if unknown := set(chosen) - set(names):
        raise SettingError(f"--only: no network is called {unknown.pop()!r}; choose from {','.join(names)}")
    refining = bool(start and negatives)
    effort = (_SITE_EFFORT if refining else 1) if effort is None else effort
    if not start and (only or not effort):
        raise SettingError("--only and --effort 0 need --from, for the networks that are not trained")
    plan = bootstrap.Plan(
        data=tuple(data),
        negatives=tuple(negatives or ()),
        start=None if start is None else SHIPPED_MODEL if start == "shipped" else Path(start),
        efforts={name: effort * (name in chosen) for name in names},
        rounds=(rounds or (3 if refining else 8)) if effort else 0,
        seed=seed,
    )
    if threads:
        torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)  # gradients of examples long since learnt would otherwise slow the CPU
    with Progress(console=Console(stderr=True, highlight=False), transient=True) as progress:
        bootstrap.train(plan, out, progress)
