"""The one table of methods. A method's docstring is its summary in the OpenAPI document."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import msgspec

import thenar
from thenar.calibration.compare import compare
from thenar.frontend.service import results
from thenar.frontend.service.embedding import embed
from thenar.frontend.service.failures import CallError, Code
from thenar.frontend.service.params import (
    AddParams,
    ClusterParams,
    EmbedParams,
    EraseParams,
    HandsParams,
    IndexParams,
    InfoParams,
    JobParams,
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
from thenar.report.sheet import cluster_page, search_page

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
    templates = [reference.template for reference in references]
    if len(set(templates)) < len(templates):
        # The gallery would drop one, and each candidate's `scores` would no longer match the list.
        raise thenar.ArgumentError("two of the references are the same hand of the same photo")
    found = gallery.search(
        templates,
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
    if params.report is not None:
        record = _record(service, "search", params, params.report)
        result["report"] = search_page(references, found, params.hands, record).decode()
    return result


def erase(service: Service, params: EraseParams) -> Result:
    """Removes a person, a file or a folder from a gallery."""
    return {"erased": service.gallery(params.gallery).erase(params.person, params.source)}


def hands(service: Service, params: HandsParams) -> Result:
    """Lists a page of a gallery's records, by id."""
    gallery = service.gallery(params.gallery)
    warnings: list[str] = []
    records = gallery.hands(
        people=params.people, source=params.source, after=params.after, warn=warnings.append
    )
    page = list(islice(records, params.limit))
    has_more = next(records, None) is not None
    return {
        "hands": [plain.of_hand(hand) for hand in page],
        "next_after": page[-1].id if has_more else None,
        "warnings": warnings,
    }


def cluster(service: Service, params: ClusterParams) -> Result:
    """Groups a gallery's records that show one hand."""
    clusters = service.gallery(params.gallery).cluster(
        people=params.people,
        source=params.source,
        min_quality=params.min_quality,
        named=params.named,
        calibration=service.calibration,
    )
    result = plain.of_clusters(clusters)
    if params.report is not None:
        record = _record(service, "cluster", params, params.report)
        result["report"] = cluster_page(clusters, record).decode()
    return result


def index(service: Service, params: IndexParams) -> Result:
    """Starts a job that adds a folder's hands to a gallery. Running it again resumes."""
    folder = service.path(params.folder)
    if not os.path.exists(folder):
        raise thenar.ArgumentError(f"there is no folder {params.folder!r}")
    people = params.people
    if people is not None and people != "folders":
        people = service.path(people)
    gallery = service.gallery(params.gallery, create=True)
    recognizer = service.recognizer()

    def work(on_progress: Callable[[int, int], None]) -> Result:
        totals = thenar.index(
            folder, gallery, people=people, recognizer=recognizer, on_progress=on_progress
        )
        return asdict(totals)

    return service.jobs.start(work).status()


def job(service: Service, params: JobParams) -> Result:
    """Says how far a job is."""
    return service.jobs.find(params.job).status()


def cancel(service: Service, params: JobParams) -> Result:
    """Asks a job to stop. What it has recorded is kept."""
    running = service.jobs.find(params.job)
    running.cancel()
    return running.status()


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
        may_read=service.may_read,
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
        Method(hands, HandsParams, [results.HandsPage]),
        Method(cluster, ClusterParams, [results.ClusterResult]),
        Method(index, IndexParams, [results.JobStatus]),
        Method(job, JobParams, [results.JobStatus]),
        Method(cancel, JobParams, [results.JobStatus]),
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
