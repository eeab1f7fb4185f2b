"""Runs one lesson, with a checkpoint after every epoch."""

import logging
import math
from pathlib import Path
from typing import Any

import torch
from tqdm import trange

from thenar_export.dice import Dice
from thenar_export.recipe import Stage, TrainingError
from thenar_export.training.lesson import Lesson

_log = logging.getLogger(__name__)


def fit(lesson: Lesson, checkpoint: Path, device: torch.device) -> None:
    """Each epoch has its own seed, so a resumed run goes on as if it had never stopped."""
    recipe, done = lesson.recipe, 0
    steps = recipe.steps or math.ceil(len(lesson.dataset.hands) / recipe.batch)
    lesson.to(device)
    optimizer = torch.optim.AdamW(
        lesson.parameter_groups(),
        recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        fused=True,
    )
    rates = [group["lr"] for group in optimizer.param_groups]
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        lesson.load_state_dict(saved["lesson"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["epoch"]
    for epoch in range(done + 1, recipe.epochs + 1):
        dice = Dice(f"{lesson.model.recipe.seed} {lesson.name} {epoch}", device)
        lesson.train().begin_epoch(epoch, dice)
        title, totals = f"{lesson.name} {epoch}/{recipe.epochs}", torch.zeros((), device=device)
        for step in trange(steps, desc=title, leave=False, disable=None):
            pace = _pace(recipe, (epoch - 1 + (step + 1) / steps) / recipe.epochs)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * pace
            losses = lesson.losses(dice)
            values = torch.stack(list(losses.values()))
            optimizer.zero_grad()
            torch.autograd.backward(values.sum())
            optimizer.step()
            totals = totals + values.detach()
        if not totals.isfinite().all():
            raise TrainingError(f"{title}: the loss is not finite; lower the learning rate")
        means = zip(losses, (totals / steps).tolist(), strict=True)
        _log.info("%s: %s", title, ", ".join(f"{name} {mean:.4f}" for name, mean in means))
        state = {"lesson": lesson.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        save_whole(state, checkpoint)


def save_whole(state: dict[str, Any], path: Path) -> None:
    """A run killed while saving keeps its previous file."""
    torch.save(state, partial := path.with_suffix(".partial"))
    partial.replace(path)


def _pace(recipe: Stage, progress: float) -> float:
    if recipe.schedule == "constant":
        return 1.0
    return min(progress / 0.03, 1) * (1 + math.cos(math.pi * progress)) / 2
