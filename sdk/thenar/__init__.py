"""Thenar recognises a person's hand in an ordinary photo."""

from importlib import import_module
from typing import TYPE_CHECKING

from thenar.errors import (
    ArgumentError,
    BackendError,
    BundleError,
    CalibrationError,
    GalleryError,
    ImageError,
    LabelError,
    ModelMismatchError,
    NoHandError,
    NotComparableError,
    SeveralHandsError,
    TemplateError,
    ThenarError,
)

if TYPE_CHECKING:
    from thenar.api import (
        embed,
        embed_all,
        embed_many,
        embed_palm,
        embed_video,
        match,
        score_matrix,
    )
    from thenar.calibration.scales import Calibration
    from thenar.evaluation.calibrate import Calibrated, calibrate
    from thenar.evaluation.measuring import Evaluation, Group, evaluate
    from thenar.evaluation.rates import Rate
    from thenar.evaluation.trial import Figures
    from thenar.gallery.ledger import Entry
    from thenar.gallery.many import search_galleries
    from thenar.gallery.results import (
        Candidate,
        Candidates,
        CheckReport,
        Cluster,
        Clusters,
        Link,
        Problem,
        StoredHand,
    )
    from thenar.gallery.store import Gallery
    from thenar.indexing.running import index
    from thenar.indexing.tally import Totals
    from thenar.indexing.upgrading import KeptHand, UpgradeReport, upgrade
    from thenar.matching.scoring import FalseMatchRate, LikelihoodRatio, Match
    from thenar.pipeline.results import Outcome, UnusableHand
    from thenar.pipeline.track import Track, Video
    from thenar.recognizer import Recognizer
    from thenar.template.value import Template

__version__ = "0.3.0"
__all__ = [
    "ArgumentError",
    "BackendError",
    "BundleError",
    "Calibrated",
    "Calibration",
    "CalibrationError",
    "Candidate",
    "Candidates",
    "CheckReport",
    "Cluster",
    "Clusters",
    "Entry",
    "Evaluation",
    "FalseMatchRate",
    "Figures",
    "Gallery",
    "GalleryError",
    "Group",
    "ImageError",
    "KeptHand",
    "LabelError",
    "LikelihoodRatio",
    "Link",
    "Match",
    "ModelMismatchError",
    "NoHandError",
    "NotComparableError",
    "Outcome",
    "Problem",
    "Rate",
    "Recognizer",
    "SeveralHandsError",
    "StoredHand",
    "Template",
    "TemplateError",
    "ThenarError",
    "Totals",
    "Track",
    "UnusableHand",
    "UpgradeReport",
    "Video",
    "calibrate",
    "embed",
    "embed_all",
    "embed_many",
    "embed_palm",
    "embed_video",
    "evaluate",
    "index",
    "match",
    "score_matrix",
    "search_galleries",
    "upgrade",
]
# Imported on first use, since NumPy and OpenCV take most of a short program's time.
_HOMES = {
    "Calibrated": "evaluation.calibrate",
    "Calibration": "calibration.scales",
    "Candidate": "gallery.results",
    "Candidates": "gallery.results",
    "CheckReport": "gallery.results",
    "Cluster": "gallery.results",
    "Clusters": "gallery.results",
    "Entry": "gallery.ledger",
    "Evaluation": "evaluation.measuring",
    "FalseMatchRate": "matching.scoring",
    "Figures": "evaluation.trial",
    "Gallery": "gallery.store",
    "Group": "evaluation.measuring",
    "KeptHand": "indexing.upgrading",
    "LikelihoodRatio": "matching.scoring",
    "Link": "gallery.results",
    "Match": "matching.scoring",
    "Outcome": "pipeline.results",
    "Problem": "gallery.results",
    "Rate": "evaluation.rates",
    "Recognizer": "recognizer",
    "StoredHand": "gallery.results",
    "Template": "template.value",
    "Totals": "indexing.tally",
    "Track": "pipeline.track",
    "UnusableHand": "pipeline.results",
    "UpgradeReport": "indexing.upgrading",
    "Video": "pipeline.track",
    "calibrate": "evaluation.calibrate",
    "embed": "api",
    "embed_all": "api",
    "embed_many": "api",
    "embed_palm": "api",
    "embed_video": "api",
    "evaluate": "evaluation.measuring",
    "index": "indexing.running",
    "match": "api",
    "score_matrix": "api",
    "search_galleries": "gallery.many",
    "upgrade": "indexing.upgrading",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'thenar' has no attribute {name!r}")
        value = getattr(import_module(f"thenar.{_HOMES[name]}"), name)
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
