"""Runs one stage, with a checkpoint after every epoch."""

import logging
import math
from pathlib import Path
from typing import Any

import torch

from thenar.support.progress import Progress
from thenar_export.generator import Generator
from thenar_export.recipe import StageSettings, TrainingError
from thenar_export.training.optimizer import Optimizer
from thenar_export.training.stage import TrainingStage

_WARM_UP = 0.03  # the share of a cosine schedule in which the learning rate rises
_log = logging.getLogger(__name__)


def fit(stage: TrainingStage, checkpoint: Path, device: torch.device) -> None:
    """Train a stage, from its checkpoint if there is one.

    Each epoch has its own seed, so a resumed run goes on as if it had never stopped.

    Raises:
        TrainingError: The loss stopped being finite.
    """
    recipe, done = stage.recipe, 0
    steps = recipe.steps or math.ceil(len(stage.dataset.hands) / recipe.batch)
    stage.to(device)
    optimizer = Optimizer(stage.parameter_groups(), recipe)
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        stage.load_state_dict(saved["stage"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["epoch"]
    progress = Progress(
        f"steps of the {stage.name}", (recipe.epochs - done) * steps, tell_first=True
    )
    for epoch in range(done + 1, recipe.epochs + 1):
        rng = Generator(f"{stage.model.recipe.seed} {stage.name} {epoch}", device)
        stage.train().begin_epoch(epoch, rng)
        title, totals = f"{stage.name} {epoch}/{recipe.epochs}", torch.zeros((), device=device)
        for step in range(steps):
            pace = _pace(recipe, (epoch - 1 + (step + 1) / steps) / recipe.epochs)
            losses = stage.losses(rng)
            values = torch.stack(list(losses.values()))
            stage.zero_grad()
            torch.autograd.backward(values.sum())
            optimizer.step(pace)
            progress.step()
            totals = totals + values.detach()
        if not totals.isfinite().all():
            raise TrainingError(f"{title}: the loss is not finite; lower the learning rate")
        means = zip(losses, (totals / steps).tolist(), strict=True)
        _log.info("%s: %s", title, ", ".join(f"{name} {mean:.4f}" for name, mean in means))
        state = {"stage": stage.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        save_whole(state, checkpoint)


def save_whole(state: dict[str, Any], path: Path) -> None:
    """A run killed while saving keeps its previous file."""
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def _pace(recipe: StageSettings, progress: float) -> float:
    """The share of the full learning rate, when `progress` of the steps are done."""
    if recipe.schedule == "constant":
        return 1.0
    return min(progress / _WARM_UP, 1) * (1 + math.cos(math.pi * progress)) / 2
