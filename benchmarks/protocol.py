"""Rank-1 and EER of every probe against every gallery photo. A refusal is a miss."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import thenar
from thenar.matching import Method

Row = dict[str, str]
Embed = Callable[[Path, Row], thenar.Template]
_REFUSED = -2.0


@dataclass(frozen=True)
class Embedded:
    rows: list[Row]
    templates: list[thenar.Template | None]

    @property
    def accepted(self) -> int:
        return sum(template is not None for template in self.templates)

    @property
    def right_side(self) -> float:
        pairs = zip(self.templates, self.rows, strict=True)
        return float(np.mean([t is not None and t.side == row["side"] for t, row in pairs]))


@dataclass(frozen=True)
class Trial:
    """All three are (probes, gallery)."""

    scores: NDArray[np.floating]
    genuine: NDArray[np.bool_]
    impostor: NDArray[np.bool_]

    @property
    def rank1(self) -> float:
        """A tie with an impostor is a miss."""
        best_genuine = np.where(self.genuine, self.scores, -np.inf).max(axis=1)
        best_impostor = np.where(self.impostor, self.scores, -np.inf).max(axis=1)
        return float((best_genuine > best_impostor).mean())

    @property
    def eer(self) -> float:
        genuine, impostor = np.sort(self.scores[self.genuine]), np.sort(self.scores[self.impostor])
        thresholds = np.concatenate([genuine, impostor])
        missed = np.searchsorted(genuine, thresholds) / len(genuine)
        mistaken = 1 - np.searchsorted(impostor, thresholds) / len(impostor)
        crossing = np.abs(missed - mistaken).argmin()
        return float(missed[crossing] + mistaken[crossing]) / 2


def embed_set(folder: Path, embed: Embed) -> Embedded:
    rows = list(csv.DictReader((folder / "labels.csv").read_text(encoding="utf-8").splitlines()))

    def attempt(row: Row) -> thenar.Template | None:
        try:
            return embed(folder / row["file"], row)
        except thenar.NoHandError:
            return None

    return Embedded(rows, [attempt(row) for row in rows])


def trial(embedded: Embedded, method: Method = "elastic") -> Trial:
    person, side, role = (
        np.array([r[key] for r in embedded.rows]) for key in ("person", "side", "role")
    )
    usable = {n: template for n, template in enumerate(embedded.templates) if template}
    probes, gallery = ([n for n in usable if role[n] == wanted] for wanted in ("probe", "gallery"))
    scores = np.full((len(role), len(role)), np.nan)
    scores[np.ix_(probes, gallery)] = thenar.score_matrix(
        [usable[n] for n in probes], [usable[n] for n in gallery], method=method
    )
    pairs = np.ix_(role == "probe", role == "gallery")
    same_person, same_side = (person[:, None] == person)[pairs], (side[:, None] == side)[pairs]
    return Trial(np.nan_to_num(scores[pairs], nan=_REFUSED), same_person & same_side, ~same_person)
