"""A recipe: every setting of a training run, read from TOML. docs/training.md explains the keys.

The `torch` back end builds networks from these too, so only `load_recipe` needs msgspec.
"""

import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from thenar.errors import ThenarError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_BUILT_IN = Path(__file__).parent / "recipes"
Loss = Literal["ce", "triplet", "joint", "jmf", "elastic", "none"]
# The least and the most that each setting may be.
_RANGES = {
    "width": (8, 1024),
    "input_size": (64, 512),
    "batch": (4, 1e5),
    "hands": (2, 1e5),
    "channels": (4, 36),
    "crop_size": (128, 1024),
    **dict.fromkeys(("epochs", "steps", "drawn", "unfreeze_after"), (0, 1e9)),
    **dict.fromkeys(("learning_rate", "head_learning_rate"), (1e-12, 1e3)),
}


class TrainingError(ThenarError):
    """A recipe, a data folder or a run cannot be used."""


@dataclass(frozen=True)
class Backbone:
    """The shape of a ResNet, and where its initial weights come from."""

    blocks: tuple[int, ...]
    width: int = 64
    bottleneck: bool = False
    pretrained: str = ""
    patches: bool = False
    frozen_stem: bool = False

    def __post_init__(self) -> None:
        # JSON and TOML give a list, and a resumed run compares its settings.
        object.__setattr__(self, "blocks", tuple(self.blocks))


@dataclass(frozen=True, kw_only=True)
class StageSettings:
    """What every stage of training has: a network's trunk, and a schedule."""

    backbone: Backbone
    epochs: int
    batch: int
    learning_rate: float
    steps: int = 0
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: float = 0.0
    drawn: int = 0
    optimizer: Literal["adamw", "muon"] = "adamw"

    def __post_init__(self) -> None:
        values = vars(self) | vars(self.backbone)
        for key, (least, most) in _RANGES.items():
            if not least <= values.get(key, least) <= most:
                raise ValueError(f"{key} must be from {least:g} to {most:g}")
        if values.get("channels", 0) % 4:
            raise ValueError("channels must be a multiple of 4")
        if min(self.backbone.blocks, default=0) < 1:
            raise ValueError("blocks must each be 1 or more")


@dataclass(frozen=True, kw_only=True)
class LocalizerSettings(StageSettings):
    """The `[localizer]` section."""

    head: Literal["fc", "votes"]
    any_angle: bool
    notices_cover: bool = False
    places_backs: bool = False
    input_size: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        # The SDK tells the localizer's outputs apart by their number.
        if self.places_backs and not self.notices_cover:
            raise ValueError("places_backs needs notices_cover")
        if self.input_size % 32:
            raise ValueError("input_size must be a multiple of 32")


@dataclass(frozen=True, kw_only=True)
class EmbedderSettings(StageSettings):
    """The `[embedder]` section."""

    module: Literal["conv", "fc", "lines"]
    channels: int
    crop_size: int
    grey: bool
    loss: Loss
    head_learning_rate: float
    margin: float = 0.2
    degrade: bool
    keypoints: Literal["labels", "localizer"]
    sharp_smoothness: float = 1.0
    unfreeze_after: int = 20


@dataclass(frozen=True, kw_only=True)
class OppositeSettings(StageSettings):
    """The `[opposite]` section."""

    module: Literal["creases", "cnn"]


@dataclass(frozen=True, kw_only=True)
class DetailSettings(StageSettings):
    """The `[detail]` section. Its schedule is that of the line filters, if they are trained."""

    backbone: Backbone = Backbone(blocks=(1,))
    """Not used: this stage has no trunk."""
    trains_lines: bool
    hands: int
    """How many real hands of each kind the traits are fitted on, at most."""


@dataclass(frozen=True)
class Recipe:
    """The seed, and the settings of each network's stage."""

    seed: int
    finder: StageSettings
    localizer: LocalizerSettings
    embedder: EmbedderSettings
    opposite: OppositeSettings | None = None
    detail: DetailSettings | None = None

    @property
    def stages(self) -> dict[str, StageSettings]:
        """The stages that the recipe has, by name, in the order of training."""
        return {
            name: stage for name, stage in vars(self).items() if isinstance(stage, StageSettings)
        }

    def adopting(self, other: "Recipe") -> "Recipe":
        """A stage with no epochs is copied from a bundle, so it takes that bundle's settings."""
        copied: dict[str, Any] = {
            name: replace(other.stages[name], epochs=0) if name in other.stages else None
            for name, stage in self.stages.items()
            if not stage.epochs
        }
        adopted = replace(self, **copied)
        # Fine maps share the cells and the grey pixels of the line filters' coarse ones.
        return adopted if adopted.embedder.module == "lines" else replace(adopted, detail=None)

    @classmethod
    def of(cls, table: dict[str, Any]) -> "Recipe":
        """From a table that is known to be right: a manifest's, or a built-in recipe's."""
        kinds = {
            "finder": StageSettings,
            "localizer": LocalizerSettings,
            "embedder": EmbedderSettings,
            "opposite": OppositeSettings,
            "detail": DetailSettings,
        }
        stages: dict[str, Any] = {
            name: kind(**_with_backbone(table[name]))
            for name, kind in kinds.items()
            if table.get(name)
        }
        return cls(table["seed"], **stages)


def load_recipe(name: str | Path) -> Recipe:
    """A built-in recipe by name, or a TOML file, which may set `base` to a built-in's name.

    Raises:
        TrainingError: There is no such recipe, or a setting is unknown or out of range.
    """
    import msgspec

    try:
        table = read_table(name)
        recipe = msgspec.convert(table, Recipe)
    except (msgspec.MsgspecError, OSError, ValueError) as error:
        raise TrainingError(f"recipe {name}: {error}") from error
    if unknown := _keys(table) - _keys(asdict(recipe)):
        raise TrainingError(f"recipe {name}: there is no setting {min(unknown)}")
    return recipe


def read_table(name: str | Path) -> dict[str, Any]:
    """A recipe's TOML laid over that of its `base`, unchecked.

    Raises:
        TrainingError: There is no such recipe or base.
    """
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.toml")}
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        raise TrainingError(f"no recipe {name}: give a TOML file or one of {sorted(built_in)}")
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if (base := table.pop("base", None)) is None:
        return table
    if str(base) not in built_in:
        raise TrainingError(f"recipe {name}: base must be one of {sorted(built_in)}, not {base!r}")
    return _merged(read_table(base), table)


def _with_backbone(section: dict[str, Any]) -> dict[str, Any]:
    return {
        key: Backbone(**value) if key == "backbone" else value for key, value in section.items()
    }


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }


def _keys(table: dict[str, Any]) -> set[str]:
    """At every depth, joined by dots."""
    keys = set(table)
    for key, value in table.items():
        if isinstance(value, dict):
            keys |= {f"{key}.{inner}" for inner in _keys(value)}
    return keys
