"""Thenar recognises a person's hand in an ordinary photo."""

from thenar.batching import Outcome
from thenar.default import embed, embed_many, embed_palm, match, score_matrix
from thenar.errors import (
    ArgumentError,
    BackendError,
    BundleError,
    ImageError,
    ModelMismatchError,
    NoHandError,
    NotComparableError,
    TemplateError,
    ThenarError,
)
from thenar.matching import Match
from thenar.recognizer import Recognizer
from thenar.template import Template

__version__ = "0.1.0"
__all__ = [
    "ArgumentError",
    "BackendError",
    "BundleError",
    "ImageError",
    "Match",
    "ModelMismatchError",
    "NoHandError",
    "NotComparableError",
    "Outcome",
    "Recognizer",
    "Template",
    "TemplateError",
    "ThenarError",
    "embed",
    "embed_many",
    "embed_palm",
    "match",
    "score_matrix",
]
