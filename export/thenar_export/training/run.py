"""A training run: a folder with its settings, its checkpoints and each stage's final weights."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch

from thenar.model.bundle import Bundle
from thenar_export.bundling.weights import load_from_bundle
from thenar_export.data.dataset import Dataset, load_dataset
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.networks.opposite import Creases
from thenar_export.networks.resnet import ResNet
from thenar_export.recipe import Recipe, TrainingError
from thenar_export.training.embedding import EmbedderTraining
from thenar_export.training.finding import FinderTraining
from thenar_export.training.fine_lines import FineLineTraining
from thenar_export.training.localizing import LocalizerTraining
from thenar_export.training.loop import fit, save_whole
from thenar_export.training.pairing import KumarWangTraining, fit_creases
from thenar_export.training.stage import TrainingStage
from thenar_export.training.traits import fit_traits

_STAGES: dict[str, Callable[[Model, Dataset], TrainingStage]] = {
    "finder": FinderTraining,
    "localizer": LocalizerTraining,
    "embedder": EmbedderTraining,
    "opposite": KumarWangTraining,
    "detail": FineLineTraining,
}


class Settings(msgspec.Struct, frozen=True):
    """What a run was begun with. Only the same settings resume it."""

    recipe: Recipe
    data: str
    start: str | None
    """The bundle to fine-tune: a folder, or "default"."""
    held_out: tuple[str, ...] = ()
    """People whose photos are never trained on, to measure the result."""


@dataclass(frozen=True)
class Run:
    """Trains a recipe's stages in turn, and keeps what each has reached."""

    folder: Path
    settings: Settings

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """The run in a folder.

        Raises:
            TrainingError: The folder holds none.
        """
        try:
            stored = (folder / "run.json").read_bytes()
            return cls(folder, msgspec.json.decode(stored, type=Settings))
        except (OSError, msgspec.MsgspecError) as error:
            raise TrainingError(f"{folder} is not a training run: {error}") from error

    @classmethod
    def begin(cls, folder: Path, settings: Settings) -> "Run":
        """A new run, or the one that these same settings began.

        Raises:
            TrainingError: The folder holds a run with other settings.
        """
        start = Recipe.of(cls(folder, settings)._start().manifest["recipe"])
        settings = msgspec.structs.replace(settings, recipe=settings.recipe.adopting(start))
        if any(folder.glob("*.pt")) and cls.open(folder).settings != settings:
            raise TrainingError(f"{folder} holds a run with other settings: name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "run.json").write_bytes(msgspec.json.encode(settings))
        return cls(folder, settings)

    @property
    def origin(self) -> str:
        """Where the initial weights came from, in words for the model card."""
        recipe, start = self.settings.recipe, self.settings.start
        sources = {stage.backbone.pretrained for stage in recipe.stages.values()} - {""}
        return (
            f"model {self._start().model_id}" if start else ", ".join(sorted(sources)) or "nothing"
        )

    @property
    def family(self) -> str | None:
        """The starting bundle's, if this run leaves alone all that templates are compared by."""
        recipe, start = self.settings.recipe, self._start()
        opposite = recipe.opposite.epochs if recipe.opposite else "opposite" in start.graphs
        detail = recipe.detail and recipe.detail.epochs and "detail" in start.graphs
        return None if recipe.embedder.epochs or opposite or detail else start.family

    def train(self, device: torch.device, only: str | None = None) -> None:
        """Train every unfinished stage, or `only` the one so named."""
        stages = [name for name in self.settings.recipe.stages if only in (None, name)]
        waiting = [name for name in stages if not self._weights(name).exists()]
        if not waiting:
            return
        dataset = load_dataset(
            Path(self.settings.data),
            device,
            only=lambda photo: photo.person not in self.settings.held_out,
        )
        for name in waiting:
            self._train_stage(name, dataset, device)

    def model(self) -> Model:
        """The trained networks. The embedder's stage may have gone on training the localizer."""
        model = Model(self.settings.recipe)
        for name in model.recipe.stages:
            self._load(model, name)
        return model.eval()

    def _train_stage(self, name: str, dataset: Dataset, device: torch.device) -> None:
        recipe = self.settings.recipe
        torch.manual_seed(recipe.seed)
        model = Model(recipe)
        network, epochs = getattr(model, name), recipe.stages[name].epochs
        in_start = name != "opposite" and name in self._start().graphs
        if not epochs or (self.settings.start and in_start):
            load_from_bundle(network, name, self._start())
        else:
            for trunk in network.children():
                if isinstance(trunk, ResNet):
                    trunk.load_pretrained()
        learned = [name]
        if name == "embedder" and recipe.embedder.keypoints == "localizer":
            self._load(model, "localizer")
            learned.append("localizer")
        if name == "detail" and epochs:
            for earlier in recipe.stages.keys() & {"embedder", "opposite"}:
                self._load(model, earlier)
        if epochs:
            model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            if isinstance(network, Creases):
                fit_creases(model, dataset, Generator(recipe.seed, device))
            elif name != "detail" or (recipe.detail and recipe.detail.trains_lines):
                fit(_STAGES[name](model, dataset), self.folder / f"{name}.checkpoint.pt", device)
            if name == "detail":
                fit_traits(model, dataset, Generator(recipe.seed, device))
        state = model.cpu().state_dict()
        weights = {key: weight for key, weight in state.items() if key.split(".")[0] in learned}
        save_whole(weights, self._weights(name))

    def _load(self, model: Model, name: str) -> None:
        if not self._weights(name).exists():
            raise TrainingError(f"the {name} in {self.folder} is not trained yet: resume the run")
        model.load_state_dict(torch.load(self._weights(name), weights_only=True), strict=False)

    def _weights(self, name: str) -> Path:
        return self.folder / f"{name}.pt"

    def _start(self) -> Bundle:
        return Bundle.open(None if self.settings.start == "default" else self.settings.start)
