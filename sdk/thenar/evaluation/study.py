"""Labelled photos, embedded and paired."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from thenar.calibration.compare import AnyMethod
from thenar.errors import ImageError, LabelError, NoHandError
from thenar.evaluation.trial import Trial
from thenar.geometry.regions import Floats, Side
from thenar.matching.blocks import Hands
from thenar.matching.classical.matchers import MATCHERS
from thenar.matching.scoring import part_scores
from thenar.media.hashes import sha256_of
from thenar.pipeline.results import Outcome
from thenar.recognizer import Recognizer
from thenar.support.labels import Label, read_labels
from thenar.support.progress import Progress
from thenar.template.value import Template

MAX_PAIRS = 50_000_000


@dataclass(frozen=True)
class Study:
    labels: list[Label]
    templates: list[Template | None]
    refusals: dict[str, str]
    """The reason, by file."""

    @classmethod
    def embed(cls, source: str | os.PathLike[str], recognizer: Recognizer, palm: bool) -> "Study":
        labels = read_labels(source)
        roles = Counter(label.role for label in labels)
        if (pairs := (roles["probe"] + roles[None]) * (roles["gallery"] + roles[None])) > MAX_PAIRS:
            raise LabelError(f"{pairs:,} pairs are over the limit of {MAX_PAIRS:,}: assign roles")
        if palm and len({label.side is None for label in labels}) > 1:
            raise LabelError("give the side of all the cropped palms, or of none")
        outcomes: Iterator[Outcome] = (
            map(partial(_palm, recognizer), labels)
            if palm
            else recognizer.embed_many(label.path for label in labels)
        )
        templates, refusals, progress = [], {}, Progress("photos", len(labels))
        for outcome in outcomes:
            templates.append(only_hand(outcome))
            if templates[-1] is None:
                refusals[str(outcome.source)] = str(outcome.error or "it shows several hands")
            progress.step()
        return cls(labels, templates, refusals)

    def trial(self, hands: Hands = "same") -> Trial:
        people, roles = [x.person for x in self.labels], [x.role for x in self.labels]
        trial = Trial.of(people, self.sides(), roles, hands)
        if "surface" in self.labels[0].extra:
            trial = trial.within([label.extra["surface"].casefold() for label in self.labels])
        if not trial.genuine.any():
            pair = "two photos of one hand" if hands == "same" else "a person's left and right hand"
            raise LabelError(f"there is no genuine pair: {pair}, one a probe, one in the gallery")
        if not trial.impostor.any():
            raise LabelError("there is no impostor pair: it takes two people or more")
        return trial

    def scores(self, trial: Trial, method: AnyMethod, hands: Hands) -> dict[str, Floats]:
        """Of the whole "hand" and of its parts, with NaN for refused photos."""
        sides = trial.probes, trial.gallery
        if method not in ("elastic", "cosine"):
            matcher, pairs = MATCHERS[method], zip(self.labels, self.templates, strict=True)
            features = [t and matcher.features_of(label.path, t) for label, t in pairs]
            probes, gallery = ([features[n] for n in side] for side in sides)
            return {"hand": matcher.matrix(probes, gallery, trial.genuine | trial.impostor)}
        probes, gallery = ([t for n in side if (t := self.templates[n])] for side in sides)
        accepted = np.array([template is not None for template in self.templates])
        parts = part_scores(probes, gallery, method, hands)
        for name, scores in parts.items():
            parts[name] = np.full(trial.genuine.shape, np.nan, np.float32)
            parts[name][np.ix_(accepted[trial.probes], accepted[trial.gallery])] = scores
        return parts

    def warnings(self) -> list[str]:
        copies, spellings, found = defaultdict(list), defaultdict(set), []
        for label, template in zip(self.labels, self.templates, strict=True):
            copies[template.source_sha256 if template else _sha256(label)].append(label)
            spellings[label.person.casefold().lstrip("0")].add(label.person)
        for same in (group for group in copies.values() if len(group) > 1):
            files = ", ".join(f"{str(label.path)!r} ({label.person})" for label in same)
            if len({label.person for label in same}) > 1:
                found.append(f"duplicate file under different people: {files}")
            else:
                found.append(f"duplicate file, which flatters the figures: {files}")
        for names in (sorted(names) for names in spellings.values() if len(names) > 1):
            found.append(f"{' and '.join(map(repr, names))} count as different people")
        surfaces = Counter(template.surface for template in self.templates if template)
        if len(surfaces) > 1 and "surface" not in self.labels[0].extra:
            found.append(
                f"{surfaces['palm']} photos show palms and {surfaces['back']} backs, and a palm "
                "against a back counts as a miss: a `surface` column keeps them apart"
            )
        if len(self.refusals) > len(self.labels) / 2:
            found.append("most photos were refused; if they are cropped palms, give --palm")
        return found

    def sides(self) -> list[Side | None]:
        """The label's, or else the photo's. A refused photo takes its person's commonest."""
        pairs = zip(self.labels, self.templates, strict=True)
        known = [(x.person, x.side or (t.side if t else None)) for x, t in pairs]
        usual = {person: side for (person, side), _ in Counter(known).most_common()[::-1] if side}
        return [side or usual.get(person) for person, side in known]


def only_hand(outcome: Outcome) -> Template | None:
    """As `embed` chooses: the photo's one palm or, if it has none, its one back."""
    palms = [template for template in outcome.templates if template.surface == "palm"]
    hands = palms or outcome.templates
    return hands[0] if len(hands) == 1 else None


def _palm(recognizer: Recognizer, label: Label) -> Outcome:
    try:
        return Outcome(label.path, [recognizer.embed_palm(label.path, side=label.side)], None)
    except (ImageError, NoHandError) as error:
        return Outcome(label.path, [], type(error)(*error.args))


def _sha256(label: Label) -> str:
    try:
        with label.path.open("rb") as file:
            return sha256_of(file)
    except OSError:
        return str(label.path)
