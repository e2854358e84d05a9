"""The bootstrap: train, scan the corpus for false alarms, add them to the negatives, repeat."""

import shutil
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from msgspec.structs import replace
from rich.progress import Progress

from facestream.detector.model import CONTEXT, MANIFEST, Model
from facestream.errors import SettingError
from facestream.training import calibration, mining, site
from facestream.training.corpus import Corpus
from facestream.training.lesson import Learner
from facestream.training.networks import SHAPES, Net

CHECKPOINT = "checkpoint.pt"

_WARM_UP_STEPS = 60


@dataclass(frozen=True)
class Plan:
    """Everything that decides a run's weights."""

    data: tuple[Path, ...]
    negatives: tuple[Path, ...]
    start: Path | None
    efforts: dict[str, float]  # for each network, a multiple of its recipe's samples
    rounds: int
    seed: int


def train(plan: Plan, out: Path, progress: Progress) -> None:
    frames = [frame for source in plan.negatives for frame in site.read_frames(source)]
    if plan.data:
        _bootstrap(plan, out, progress)
    else:
        _copy_start(plan, out)
    if frames:
        site.train_away(out, frames, np.random.default_rng(plan.seed))


def _copy_start(plan: Plan, out: Path) -> None:
    assert plan.start
    start = Model(plan.start)
    if not (plan.start / site.MOMENTS).exists():
        raise SettingError(f"{plan.start} has no {site.MOMENTS}: name its labelled data too, to measure that")
    _require_empty(out)
    out.mkdir(parents=True, exist_ok=True)
    for name in {*start.files(), *(each.file_name for each in start.networks), site.MOMENTS}:
        shutil.copyfile(plan.start / name, out / name)


def _bootstrap(plan: Plan, out: Path, progress: Progress) -> None:
    """Write a model to `out` after every round. A run that was interrupted goes on from its last round."""
    torch.manual_seed(plan.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if plan.start:
        start = Model(plan.start)
        nets = [Net.of(start, network) for network in start.networks if network is not CONTEXT]
    else:
        nets = [Net(network, shape) for network, shape in SHAPES.items()]
    saved = _read_checkpoint(plan, out)
    corpus = Corpus.read(plan.data, progress)
    learners = [Learner(net, corpus.pictures, device) for net in nets if plan.efforts[net.network.name]]
    done = 0
    if saved:
        done = saved["done"]
        for learner, state in zip(learners, saved["learners"], strict=True):
            learner.restore(state)
        progress.console.print(f"resuming after round {done} of {plan.rounds}")
    else:
        _write_checkpoint(plan, out, 0, learners)
    model = _publish(plan, out, nets, corpus, progress, done) if plan.start or done else None

    # From scratch, early rounds are short: their negatives come from networks that know nothing yet.
    shares = np.minimum(np.arange(1, plan.rounds + 1) ** 2, 1 if plan.start else 16)
    ends = np.concatenate([[0], shares.cumsum() / max(1, shares.sum())])
    for index in range(done, plan.rounds):
        random = np.random.default_rng([plan.seed, index])
        begin, end = ends[index : index + 2]
        scanned_share = 0.03 + 5 * max(plan.efforts.values()) * (end - begin)
        found = mining.mine(
            model, [each.net.network for each in learners], corpus.pictures, scanned_share, random, progress
        )
        for learner in reversed(learners):
            network = learner.net.network
            learner.add_negatives(found[network], random)
            steps = round(learner.recipe.samples * plan.efforts[network.name] / learner.recipe.batch)
            now = np.arange(round(steps * begin), round(steps * end))
            rates = np.minimum((now + 1) / _WARM_UP_STEPS, 1.25 * (1 - now / max(1, steps))).clip(0, 1)
            task = progress.add_task(f"round {index + 1} of {plan.rounds}: {network.name}", total=len(now))
            learner.study(rates, learners[-1].face_hardness, random, partial(progress.advance, task))
            progress.remove_task(task)
        _write_checkpoint(plan, out, index + 1, learners)
        model = _publish(plan, out, nets, corpus, progress, index + 1)
    (out / CHECKPOINT).unlink()


def _publish(plan: Plan, out: Path, nets: list[Net], corpus: Corpus, progress: Progress, done: int) -> Model:
    for net in nets:
        net.save(out / net.network.file_name)
    # Until the last round, the gates only steer the next scan for false alarms.
    final = done == plan.rounds
    held_out = corpus.held_out[:: 1 if final else 1 + len(corpus.held_out) // 400]
    manifest, curve = calibration.calibrate(out, nets[-1].network, held_out, int8=final)
    if curve.pictures >= calibration.LEAST_PICTURES:
        if final:
            manifest = replace(manifest, scan_offsets=calibration.dense_offsets(out, manifest, held_out))
    elif plan.start:  # whose gates are then the better guess
        manifest = replace(Model(plan.start).manifest, version=manifest.version, int8=final)
    (out / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    if final:
        site.save_moments(Model(out), [picture.pyramid for picture in held_out], out)
    false = curve.pictures // 10
    progress.console.print(
        f"after round {done}: held-out recall {curve.recall_at(false):.1%} at {false} false"
    )
    return Model(out)


def _read_checkpoint(plan: Plan, out: Path) -> dict[str, Any] | None:
    if (out / CHECKPOINT).exists():
        saved: dict[str, Any] = torch.load(out / CHECKPOINT, map_location="cpu", weights_only=True)
        if saved["plan"] != _describe(plan):
            raise SettingError(
                f"{out} holds an unfinished run with other options: repeat those, or choose another --out"
            )
        return saved
    _require_empty(out)
    return None


def _require_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise SettingError(f"{out} exists and is not an empty folder: choose another --out")


def _write_checkpoint(plan: Plan, out: Path, done: int, learners: list[Learner]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    draft = out / f"{CHECKPOINT}.new"
    torch.save(
        {"plan": _describe(plan), "done": done, "learners": [each.state() for each in learners]}, draft
    )
    draft.replace(out / CHECKPOINT)


def _describe(plan: Plan) -> bytes:
    return msgspec.json.encode(asdict(plan), enc_hook=lambda path: str(path.resolve()))
