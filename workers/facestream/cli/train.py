"""`facestream train`."""

from pathlib import Path
from typing import Annotated

import typer

from facestream.errors import SettingError


def train(
    out: Annotated[Path, typer.Option(help="The model folder to write. Repeat the command to resume.")],
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FOLDER]...", help="COCO folders: pictures and an annotations.json."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="A model folder to go on from, or `shipped`."),
    ] = None,
    negatives: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A video or folder of pictures with no faces. May be repeated."),
    ] = None,
    effort: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1000,
            help="Length of training. By default 1, or 0 with --from and --negatives.",
        ),
    ] = None,
    only: Annotated[
        str | None, typer.Option(help="With --from, the networks to train: such as first,judge.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Bootstrap rounds.")] = 12,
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
    if not data:
        if not negatives or effort or only:
            raise SettingError("name the COCO folders to learn from, or give only --negatives")
        start = start or "shipped"
    effort = float(not (start and negatives)) if effort is None else effort
    if not start and (only or not effort):
        raise SettingError("--only and --effort 0 need --from, for the networks that are not trained")
    plan = bootstrap.Plan(
        data=tuple(data or ()),
        negatives=tuple(negatives or ()),
        start=None if start is None else SHIPPED_MODEL if start == "shipped" else Path(start),
        efforts={name: effort * (name in chosen) for name in names},
        rounds=rounds if effort else 0,
        seed=seed,
    )
    if threads:
        torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)  # gradients of examples long since learnt would otherwise slow the CPU
    with Progress(console=Console(stderr=True, highlight=False), transient=True) as progress:
        bootstrap.train(plan, out, progress)
