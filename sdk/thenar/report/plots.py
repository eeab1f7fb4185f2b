"""Line plots as inline SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from thenar.report.page import tag

Points = Iterable[tuple[float, float]]

_LEFT, _RIGHT, _TOP, _BOTTOM, _WIDTH, _HEIGHT = 62, 400, 10, 250, 420, 296
# Black, then Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#000", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888")


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    percent: bool = False
    log: bool = False

    def place(self, value: float, start: float, end: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        if self.log:
            low, high, value = map(math.log, (low, high, value))
        return round(start + (end - start) * (value - low) / (high - low), 1)

    def label(self, tick: float) -> str:
        return f"{100 * tick:g}%" if self.percent else f"{tick:g}"


def plot(x: Axis, y: Axis, lines: Mapping[str, Points]) -> Element:
    parts = []
    for tick in x.ticks:
        at = x.place(tick, _LEFT, _RIGHT)
        parts += [_rule(at, _TOP, at, _BOTTOM), _text(x.label(tick), at, _BOTTOM + 16)]
    for tick in y.ticks:
        at = y.place(tick, _BOTTOM, _TOP)
        parts += [_rule(_LEFT, at, _RIGHT, at), _text(y.label(tick), _LEFT - 5, at + 4, "end")]
    parts.append(_text(x.title, (_LEFT + _RIGHT) / 2, _BOTTOM + 34))
    parts.append(tag("g", _text(y.title, -(_TOP + _BOTTOM) / 2, 12), transform="rotate(-90)"))
    for n, (name, points) in enumerate(lines.items()):
        places = (f"{x.place(a, _LEFT, _RIGHT)},{y.place(b, _BOTTOM, _TOP)}" for a, b in points)
        colour, left, top = _COLOURS[n % len(_COLOURS)], _LEFT + n % 4 * 90, _HEIGHT + n // 4 * 16
        style = {"fill": "none", "stroke": colour, "stroke_width": 1.4 if n else 2.2}
        parts.append(tag("polyline", points=" ".join(places), **style))
        parts.append(tag("polyline", points=f"{left},{top} {left + 12},{top}", **style))
        parts.append(_text(name, left + 16, top + 4, "start"))
    box = f"0 0 {_WIDTH} {_HEIGHT + 16 * math.ceil(len(lines) / 4)}"
    return tag("svg", *parts, viewBox=box, font_size=11, role="img", aria_label=y.title)


def _rule(x1: float, y1: float, x2: float, y2: float) -> Element:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="#ddd")


def _text(words: str, x: float, y: float, anchor: str = "middle") -> Element:
    return tag("text", words, x=x, y=y, text_anchor=anchor)
