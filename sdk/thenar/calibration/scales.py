"""A calibration, and its file. docs/formats.md describes it."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.calibration.conditions import CONDITIONS, TERMS, Doubles, terms
from thenar.errors import CalibrationError, ModelMismatchError
from thenar.matching.blocks import Hands
from thenar.model.bundle import DEFAULT, opened_folder
from thenar.template.value import Template, has_detail

FORMAT = 2
FILE = "calibration.json"
MAX_BYTES = 1 << 20
# How far a pair's conditions may lie outside those that a ratio was fitted on.
_LEEWAY = 0.05


@dataclass(frozen=True)
class Ratios:
    """The base-10 log of the ratio is a line in the standardised score, within bounds."""

    line: list[float]
    bounds: list[float]
    least: list[float]
    """Of each condition, among the genuine pairs."""

    def cover(self, conditions: Doubles) -> NDArray[np.bool_]:
        """Which pairs are no poorer than those that the line was fitted on."""
        return np.asarray((conditions >= np.subtract(self.least, _LEEWAY)).all(axis=-1))

    def logs(self, standardised: Doubles) -> Doubles:
        return (self.line[0] * standardised + self.line[1]).clip(self.bounds[0], self.bounds[1])


@dataclass(frozen=True)
class Scale:
    """What strangers score, for one kind of template and either the same or opposite hands."""

    mean: list[float]
    log_spread: list[float]
    tail: list[float]
    """Rising standardised scores, and in `rates` the share of strangers who reach each."""
    rates: list[float]
    ratios: Ratios | None = None
    population: str | None = None
    """If it is not the whole calibration's."""

    def standardised(self, scores: Any, conditions: Doubles) -> Doubles:
        known = terms(conditions)
        return (scores - known @ self.mean) / np.exp((known @ self.log_spread).clip(-9, 9))

    def rate(self, standardised: Doubles) -> Doubles:
        return np.exp(np.interp(standardised, self.tail, np.log(self.rates), left=0))


@dataclass(frozen=True)
class Calibration:
    """Turns scores into false-match rates and, if it had true pairs, into likelihood ratios."""

    model_id: str
    population: str
    """The people and photos behind it, in words."""
    scales: dict[str, Scale]
    """By `scale_name`."""
    family: str | None = None
    """Of the model. Format 1 has none, and there the model is its own."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Calibration":
        """Opens a file that `thenar calibrate` wrote, in this release or an earlier one.

        Args:
            path: The file.

        Returns:
            The calibration.

        Raises:
            CalibrationError: The file is missing, damaged, or in a later format.
        """
        try:
            if not Path(path).is_file() or Path(path).stat().st_size > MAX_BYTES:
                raise ValueError(f"it is not a file of {MAX_BYTES:,} bytes or less")
            table = json.loads(Path(path).read_bytes())
            if table["format"] not in (1, FORMAT):
                raise ValueError(
                    f"it has format {table['format']!r:.20}; upgrade Thenar to read it"
                )
            if not all(isinstance(table[key], str) for key in ("model_id", "population")):
                raise ValueError("model_id and population must be text")
            scales = {name: _checked(**scale) for name, scale in table["scales"].items()}
            if not isinstance(family := table.get("family"), str | None):
                raise ValueError("family must be text")
            return cls(table["model_id"], table["population"], scales, family)
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
        ) as error:
            raise CalibrationError(f"{path} is not a usable calibration: {error}") from error

    def to_bytes(self) -> bytes:
        """Its file. One that was loaded keeps its format, and so its `id`."""
        table = {"format": FORMAT if self.family else 1, **asdict(self)}
        for holder, key in [
            (table, "family"),
            *((s, "population") for s in table["scales"].values()),
        ]:
            if holder[key] is None:
                del holder[key]
        return json.dumps(table).encode() + b"\n"

    @cached_property
    def id(self) -> str:
        """A hash of its content, which reports quote."""
        return hashlib.sha256(self.to_bytes()).hexdigest()[:16]

    def scale_for(self, template: Template, hands: Hands, *, fine: bool | None = None) -> Scale:
        """For pairs of such templates: with fine maps or without, or else as this one is.

        Raises:
            ModelMismatchError: The calibration is of another family of models.
            CalibrationError: It has no such scale.
        """
        if template.family != (self.family or self.model_id):
            raise ModelMismatchError(
                f"the calibration is of model {self.model_id}, not {template.model_id}: "
                "run `thenar calibrate` with this model"
            )
        name = scale_name(template, hands, fine=has_detail(template) if fine is None else fine)
        if name not in self.scales:
            cropped = " --palm" if template.kind == "palm" else ""
            raise CalibrationError(
                f"the calibration is not for this: make one with `--hands {hands}{cropped}`, "
                f"from photos of {template.surface}s"
            )
        return self.scales[name]


def scale_name(template: Template, hands: Hands, *, fine: bool) -> str:
    """Such as "hand same", "palm opposite" or "back same fine"."""
    what = "back" if template.surface == "back" else template.kind
    return f"{what} {hands} fine" if fine else f"{what} {hands}"


def calibration_for(template: Template, given: Calibration | None) -> Calibration | None:
    """The one given, that of the template's own bundle, or the shipped one if it is of that family.

    A bundle's is found only once a `Recognizer` has opened that bundle.
    """
    if given is not None and not isinstance(given, Calibration):
        raise CalibrationError("calibration must be a Calibration: see Calibration.load")
    if given:
        return given
    folder = opened_folder(template.model_id)
    if folder and (folder / FILE).is_file():
        return _of_bundle(folder)
    return shipped() if template.family == shipped().family else None


def shipped() -> Calibration:
    return _of_bundle(DEFAULT)


@cache
def _of_bundle(folder: Path) -> Calibration:
    return Calibration.load(folder / FILE)


def _checked(
    mean: Any, log_spread: Any, tail: Any, rates: Any, ratios: Any, population: Any = None
) -> Scale:
    if not isinstance(population, str | None):
        raise ValueError("a population must be text")
    scale = Scale(
        _numbers(mean, TERMS),
        _numbers(log_spread, TERMS),
        _numbers(tail),
        _numbers(rates, len(tail)),
        None
        if ratios is None
        else Ratios(
            _numbers(ratios["line"], 2),
            _numbers(ratios["bounds"], 2),
            _numbers(ratios["least"], len(CONDITIONS)),
        ),
        population,
    )
    falling = (
        scale.rates == sorted(scale.rates, reverse=True)
        and 0 < min(scale.rates) <= max(scale.rates) <= 1
    )
    if not falling or scale.tail != sorted(scale.tail):
        raise ValueError("its rates must fall from 1 as its scores rise")
    if scale.ratios and not -12 <= scale.ratios.bounds[0] <= 0 <= scale.ratios.bounds[1] <= 12:
        raise ValueError("its bounds must lie either side of a ratio of 1")
    return scale


def _numbers(values: Any, count: int | None = None) -> list[float]:
    plain = isinstance(values, list) and all(
        type(v) in (int, float) and abs(v) < 1e6 for v in values
    )
    if not plain or len(values) != (count or max(len(values), 1)):
        raise ValueError(f"expected a list of {count or 'some'} finite numbers")
    return values
