"""The one table of methods. A method's docstring is its summary in the OpenAPI document."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

import thenar
from thenar.calibration.compare import compare
from thenar.frontend.service import results
from thenar.frontend.service.embedding import embed
from thenar.frontend.service.failures import CallError, Code
from thenar.frontend.service.params import (
    AddParams,
    EmbedParams,
    EraseParams,
    InfoParams,
    MatchParams,
    Params,
    ReportOptions,
    SearchParams,
    spec_of,
)
from thenar.frontend.service.state import Result, Service
from thenar.report import plain
from thenar.report.court import match_page
from thenar.report.record import CaseDetails, Record

PROTOCOL = 1


def match(service: Service, params: MatchParams) -> Result:
    """Scores how alike two hands are."""
    a = service.subject(params.a)
    b = service.subject(params.b)
    found = compare(a, b, params.method, params.hands, service.calibration)
    result = plain.of_match(found) | {"warnings": [*a.template.warnings, *b.template.warnings]}
    if params.report is not None:
        record = _record(service, "match", params, params.report)
        result["report"] = match_page(a, b, found, record).decode()
    return result


def add(service: Service, params: AddParams) -> Result:
    """Enrols a hand in a gallery, which is made if it does not exist."""
    template = service.subject(params.image).template
    source = params.source
    path = spec_of(params.image).path
    if source is None and path is not None:
        source = os.path.abspath(service.path(path))
    number = service.gallery(params.gallery, create=True).add(template, params.person, source)
    return {"id": number} | plain.of_template(template)


def search(service: Service, params: SearchParams) -> Result:
    """Lists the hands in a gallery that are most like one person's references."""
    gallery = service.gallery(params.gallery)
    images = params.image if isinstance(params.image, list) else [params.image]
    references = [service.subject(image) for image in images]
    found = gallery.search(
        [reference.template for reference in references],
        params.k,
        hands=params.hands,
        by_person=params.by_person,
        people=params.people,
        source=params.source,
        side=params.side,
        min_quality=params.min_quality,
        calibration=service.calibration,
        every_frame=params.every_frame,
    )
    result = plain.of_candidates(found)
    return result


def erase(service: Service, params: EraseParams) -> Result:
    """Removes a person, a file or a folder from a gallery."""
    return {"erased": service.gallery(params.gallery).erase(params.person, params.source)}


def info(service: Service, params: InfoParams) -> Result:
    """Names the model and the back end, and counts a gallery's templates."""
    recognizer = service.recognizer()
    has_gallery = params.gallery is not None or os.path.exists(service.default_gallery or "")
    return {
        "version": thenar.__version__,
        "protocol": PROTOCOL,
        "methods": list(METHODS),
        "model_id": recognizer.model_id,
        "backend": recognizer.backend,
        "precision": recognizer.precision,
        "calibration": service.calibration.id if service.calibration else None,
        "templates": len(service.gallery(params.gallery)) if has_gallery else None,
    }


def _record(service: Service, name: str, params: Params, options: ReportOptions) -> Record:
    """The call is written with the params that differ from their defaults, and without images."""
    given = []
    for field in msgspec.structs.fields(params):
        value = getattr(params, field.name)
        if not field.required and field.name != "report" and value != field.default:
            given.append(f"{field.name}={value!r}")
    used = service.recognizer()
    return Record(
        command=f"{name}({', '.join(given)})",
        backend=f"{used.backend}, {used.precision}: {used.details}",
        method=params.method if isinstance(params, MatchParams) else "elastic",
        calibration=service.calibration,
        details=CaseDetails(options.case, options.exhibit, options.examiner, options.notes),
    )


@dataclass(frozen=True)
class Method:
    """One row of the table.

    Attributes:
        run: Takes the Service and the params, and gives the result in JSON's types.
        params: The type that checks and describes its params.
        results: The types that describe what it may give.
    """

    run: Callable[[Service, Any], Result]
    params: type[Params]
    results: list[type]

    @property
    def name(self) -> str:
        """As callers name it."""
        return self.run.__name__


METHODS = {
    method.name: method
    for method in (
        Method(embed, EmbedParams, [results.EmbeddedHand, results.AllHands]),
        Method(match, MatchParams, [results.MatchResult]),
        Method(add, AddParams, [results.AddedHand]),
        Method(search, SearchParams, [results.SearchResult]),
        Method(erase, EraseParams, [results.EraseResult]),
        Method(info, InfoParams, [results.InfoResult]),
    )
}


def method_named(name: str) -> Method:
    """Looks a method up.

    Raises:
        CallError: There is none of that name.
    """
    if name not in METHODS:
        raise CallError(Code.NO_METHOD, f"the methods are {', '.join(METHODS)}")
    return METHODS[name]
