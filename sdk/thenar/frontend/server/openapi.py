"""The OpenAPI document, made from the table of methods."""

from functools import cache
from typing import Any

import msgspec

from thenar import __version__
from thenar.frontend.server.statuses import STATUSES
from thenar.frontend.service.methods import METHODS, Method
from thenar.frontend.service.params import AnyImage, ImageSpec, References
from thenar.frontend.service.results import ErrorReply

Schema = dict[str, Any]

_SCHEMAS = "#/components/schemas/{name}"
_FILE = {"type": "string", "format": "binary"}
_IMAGE_FORMS = ("path", "bytes", "template")


@cache
def openapi_document() -> Schema:
    """In OpenAPI 3.1."""
    types: list[type] = [ErrorReply]
    for method in METHODS.values():
        types += [method.params, *method.results]
    _, schemas = msgspec.json.schema_components(
        types, ref_template=_SCHEMAS, schema_hook=lambda _: {"type": "string", "format": "byte"}
    )
    for method in METHODS.values():
        schemas |= _form(method, schemas)
    paths = {
        f"/v1/{name}": {"post": _operation(method, schemas)} for name, method in METHODS.items()
    }
    health = _plain_operation("health", "Answers while the server runs.", "application/json")
    paths["/health"] = {"get": health | {"security": []}}
    paths["/metrics"] = {"get": _plain_operation("metrics", "For Prometheus.", "text/plain")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Thenar", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: Method, schemas: dict[str, Schema]) -> Schema:
    bodies = _as_json(_reference(method.params))
    if _form_name(method) in schemas:
        form = {"$ref": _SCHEMAS.format(name=_form_name(method))}
        bodies["multipart/form-data"] = {"schema": form}
    results = [_reference(result) for result in method.results]
    result = results[0] if len(results) == 1 else {"anyOf": results}
    responses = {"200": {"description": "The result", "content": _as_json(result)}}
    for status in sorted(set(STATUSES.values())):
        codes = ", ".join(code.name for code, its in STATUSES.items() if its == status)
        responses[str(status)] = {"description": codes, "content": _as_json(_reference(ErrorReply))}
    return {
        "operationId": method.name,
        "summary": method.run.__doc__,
        # An empty body stands for {}.
        "requestBody": {"content": bodies},
        "responses": responses,
    }


def _form(method: Method, schemas: dict[str, Schema]) -> dict[str, Schema]:
    """The params with a file for each image, and its hints beside it; nothing if it takes none."""
    params = schemas[method.params.__name__]
    hints = schemas[ImageSpec.__name__]["properties"]
    uploads: Schema = {}
    for field in msgspec.structs.fields(method.params):
        if field.type not in (AnyImage, AnyImage | References):
            continue
        uploads[field.name] = _FILE if field.type == AnyImage else {"type": "array", "items": _FILE}
        for hint in hints:
            if hint not in _IMAGE_FORMS:
                uploads[f"{field.name}.{hint}"] = hints[hint]
    if not uploads:
        return {}
    name = _form_name(method)
    return {name: params | {"title": name, "properties": params["properties"] | uploads}}


def _form_name(method: Method) -> str:
    return f"{method.name.title()}Form"


def _plain_operation(name: str, summary: str, media_type: str) -> Schema:
    answer = {"description": "The answer", "content": {media_type: {"schema": {}}}}
    return {"operationId": name, "summary": summary, "responses": {"200": answer}}


def _reference(struct: type) -> Schema:
    return {"$ref": _SCHEMAS.format(name=struct.__name__)}


def _as_json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
