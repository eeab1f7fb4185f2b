"""Lays out line plots, which `pages/parts.html` draws as SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

Points = Iterable[tuple[float, float]]

# Black, then Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#000", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888")


@dataclass(frozen=True)
class Axis:
    """It runs from its first tick to its last."""

    title: str
    ticks: Sequence[float]
    percent: bool = False
    log: bool = False

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1. One beyond an end lies at that end."""
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        if self.log:
            return math.log(value / low) / math.log(high / low)
        return (value - low) / (high - low)

    def label(self, tick: float) -> str:
        return f"{100 * tick:g}%" if self.percent else f"{tick:g}"


class PlottedLine(NamedTuple):
    name: str
    colour: str
    shares: list[tuple[float, float]]
    """How far along the two axes each point lies."""


class Plot(NamedTuple):
    x: Axis
    y: Axis
    curves: list[PlottedLine]


def plot(x: Axis, y: Axis, lines: Mapping[str, Points]) -> Plot:
    """Gives each named line a colour, and its points their places."""
    curves = []
    for number, (name, points) in enumerate(lines.items()):
        shares = [(x.share(across), y.share(up)) for across, up in points]
        curves.append(PlottedLine(name, _COLOURS[number % len(_COLOURS)], shares))
    return Plot(x, y, curves)
