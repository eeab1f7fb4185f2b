"""`embed`, for one request or for a batch of them."""

import base64
from collections.abc import Callable, Iterator, Sequence

from thenar.errors import ArgumentError, ImageError, NoHandError
from thenar.frontend.inputs import Hints
from thenar.frontend.service.failures import CallError, failure_of
from thenar.frontend.service.params import EmbedParams
from thenar.frontend.service.state import Result, Service
from thenar.media.failures import name_of
from thenar.pipeline.results import Outcome
from thenar.pipeline.select import choose
from thenar.report import plain
from thenar.template.value import Template

Answer = tuple[int, Result | CallError]


def embed(service: Service, params: EmbedParams) -> Result:
    """Gives the template of an image's one hand or, with `all`, of each hand."""
    if params.all:
        return _all_hands(service.recognizer().outcome_of(_unhinted(service, params)))
    return _with_bytes(service.subject(params.image).template)


def embed_together(service: Service, batch: Sequence[EmbedParams]) -> Iterator[Answer]:
    """Answers as `embed` does, but photos with no hints pass through the pipeline together.

    Yields:
        Each request's place in the batch with its result or its error, in any order.
    """
    one_hand: dict[int, str | bytes] = {}
    all_hands: dict[int, str | bytes] = {}
    alone: list[int] = []
    for number, params in enumerate(batch):
        try:
            group = all_hands if params.all else one_hand
            group[number] = _unhinted(service, params)
        except Exception:
            alone.append(number)

    recognizer = service.recognizer()
    outcomes = recognizer.embed_many(one_hand.values(), primary_only=True)
    for number, outcome in zip(one_hand, outcomes, strict=True):
        if isinstance(outcome.error, ImageError):
            alone.append(number)  # It may be a video or a saved template.
        else:
            yield number, attempt(_one_hand, outcome)
    for number, outcome in zip(all_hands, recognizer.embed_many(all_hands.values()), strict=True):
        yield number, attempt(_all_hands, outcome)
    for number in alone:
        yield number, attempt(embed, service, batch[number])


def attempt(function: Callable[..., Result], *arguments: object) -> Result | CallError:
    """Gives an error in place of raising it, so that the rest of a batch goes on."""
    try:
        return function(*arguments)
    except Exception as error:
        return failure_of(error).with_traceback(None)


def _one_hand(outcome: Outcome) -> Result:
    if outcome.error:
        raise outcome.error
    return _with_bytes(choose(outcome.templates, name_of(outcome.source), None))


def _unhinted(service: Service, params: EmbedParams) -> str | bytes:
    given, hints = service.opened(params.image)
    if isinstance(given, Template) or hints != Hints():
        raise ArgumentError("all takes a photo or a video, with no hints")
    return given


def _all_hands(outcome: Outcome) -> Result:
    """A picture that was read and shows no hand is an answer, and one that was not is an error."""
    problem = None if isinstance(outcome.error, NoHandError) else outcome.error
    if problem and not outcome.templates:
        raise problem
    return {
        "hands": [_with_bytes(template) for template in outcome.templates],
        "unusable": [plain.of_unusable(hand) for hand in outcome.unusable],
        "warnings": outcome.warnings,
        "problem": str(problem) if problem else None,
    }


def _with_bytes(template: Template) -> Result:
    encoded = base64.b64encode(template.to_bytes()).decode()
    return plain.of_template(template) | {"template": encoded}
