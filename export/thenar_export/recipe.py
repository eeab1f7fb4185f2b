"""A recipe: every setting of a training run, read from TOML. docs/training.md explains the keys."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from thenar.errors import ThenarError

_BUILT_IN = Path(__file__).parent / "recipes"
Count = Annotated[int, msgspec.Meta(ge=0)]
Rate = Annotated[float, msgspec.Meta(gt=0)]
Loss = Literal["ce", "triplet", "joint", "jmf", "elastic", "none"]


class TrainingError(ThenarError):
    """A recipe, a data folder or a run cannot be used."""


class Backbone(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    blocks: tuple[Annotated[int, msgspec.Meta(ge=1)], ...]
    width: Annotated[int, msgspec.Meta(ge=8)] = 64
    bottleneck: bool = False
    pretrained: str = ""


class Stage(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    backbone: Backbone
    epochs: Count
    batch: Annotated[int, msgspec.Meta(ge=4)]
    learning_rate: Rate
    steps: Count = 0
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: float = 0.0
    drawn: Count = 0


class LocalizerStage(Stage, frozen=True, kw_only=True):
    head: Literal["fc", "votes"]
    any_angle: bool


class EmbedderStage(Stage, frozen=True, kw_only=True):
    module: Literal["conv", "fc", "lines"]
    channels: Annotated[int, msgspec.Meta(ge=4, le=36, multiple_of=4)]
    crop_size: Annotated[int, msgspec.Meta(ge=128, le=1024)]
    grey: bool
    loss: Loss
    head_learning_rate: Rate
    margin: float = 0.2
    degrade: bool
    keypoints: Literal["labels", "localizer"]
    sharp_smoothness: float = 1.0
    unfreeze_after: Count = 20


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    seed: int
    finder: Stage
    localizer: LocalizerStage
    embedder: EmbedderStage


def load_recipe(name: str | Path) -> Recipe:
    """A built-in recipe by name, or a TOML file, which may set `base` to a built-in's name."""
    try:
        return msgspec.convert(_read(name), Recipe)
    except (msgspec.MsgspecError, OSError, UnicodeError) as error:
        raise TrainingError(f"recipe {name}: {error}") from error


def _read(name: str | Path) -> dict[str, Any]:
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.toml")}
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise TrainingError(f"no recipe {name}: give a TOML file or one of {sorted(built_in)}")
    table: dict[str, Any] = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    if (base := table.pop("base", None)) is None:
        return table
    if str(base) not in built_in:
        raise TrainingError(f"recipe {name}: base must be one of {sorted(built_in)}, not {base!r}")
    return _merged(_read(base), table)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }
