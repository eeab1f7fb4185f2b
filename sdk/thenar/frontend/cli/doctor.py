"""Check the installation and the model, and say what is in use."""

import platform
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from importlib import import_module, metadata
from typing import Any

from thenar import BackendError, Recognizer, ThenarError, __version__
from thenar.backends.choice import HOST_BACKENDS, PRECISIONS
from thenar.backends.cpu import CpuBackend
from thenar.backends.reference import Reference, require, tolerance
from thenar.errors import UnavailableError
from thenar.frontend.cli.common import open_recognizer, print_json, print_table
from thenar.model.bundle import Bundle

_LIBRARIES = (
    "numpy",
    "onnxruntime",
    "cv2",
    "PIL",
    "pi_heif",
    "simplejpeg",
    "rawpy",
    "pypdfium2",
    "py7zr",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--verify", action="store_true", help="compare every available back end with the CPU"
    )


def run(options: Namespace) -> int:
    from thenar.backends.installation import findings

    report: dict[str, Any] = {"thenar": __version__, "python": platform.python_version()}
    found = list(findings(options.device or 0))
    try:
        report |= {name: _version(name) for name in _LIBRARIES} | _in_use(options)
    except ThenarError as error:
        # The findings may well say why.
        report["error"] = str(error)
    checks = _verify(options) if options.verify and "error" not in report else []
    if options.json:
        print_json(report | {"findings": [f._asdict() for f in found], "verified": checks})
    else:
        rows = [*report.items()]
        for name, state, fix in found:
            rows += [(name, state), ("  fix", fix)] if fix else [(name, state)]
        print_table(rows + [(f"{c['backend']} {c['precision']}", c["summary"]) for c in checks])
    return int("error" in report or any(check["passed"] is False for check in checks))


def _version(name: str) -> str:
    try:
        return getattr(import_module(name), "__version__", None) or metadata.version(name)
    except ImportError as error:
        raise ThenarError(f"{name} cannot be imported ({error}): install it again") from error


def _in_use(options: Namespace) -> dict[str, Any]:
    bundle = Bundle.open(options.model)
    reference = Reference.of(bundle)
    for precision in PRECISIONS["cpu"]:
        cpu = CpuBackend(bundle, precision, 1)
        for graph in bundle.graphs:
            inputs = reference.inputs(bundle, graph)
            actual = cpu.run(graph, {name: value[None] for name, value in inputs.items()})
            what = f"the {precision} {graph}"
            require(what, actual, reference.outputs(graph), tolerance(bundle, graph, precision))
    with open_recognizer(options) as recognizer:
        return {
            "backend": recognizer.backend,
            "details": recognizer.details,
            "precision": recognizer.precision,
            "threads": recognizer.threads,
            "model": ascii(str(bundle.folder))[1:-1],
            "model_id": recognizer.model_id,
            "graphs": "intact, and they give the reference's outputs",
        }


def _verify(options: Namespace) -> list[dict[str, Any]]:
    from thenar.evaluation.parity import agreement

    checks: list[dict[str, Any]] = []
    for name, precisions in PRECISIONS.items():
        device = None if name in HOST_BACKENDS else options.device
        for precision in precisions:
            checks.append(check := {"backend": name, "precision": precision, "passed": False})
            try:
                with Recognizer(options.model, name, precision=precision, device=device) as it:
                    result = agreement(it, options.model)
            except UnavailableError as error:
                check |= {"passed": None, "summary": f"not available: {error.__cause__}"}
                break
            except BackendError as error:
                check["summary"] = f"FAILED: {error}"
            else:
                check |= asdict(result) | {"passed": result.passed}
                check["summary"] = (
                    f"{'agrees' if result.passed else 'DISAGREES'} on {result.photos} photos: "
                    f"scores from {result.lowest_score:.2f}, "
                    f"keypoints within {result.keypoint_error:.2%}"
                    f"{'' if result.same_refusals else ', and refuses other photos'}"
                )
    return checks
