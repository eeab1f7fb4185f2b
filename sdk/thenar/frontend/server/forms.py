"""A multipart upload as the params that JSON would have given."""

import json
from contextlib import suppress
from typing import Any

import msgspec
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from thenar.frontend.service.failures import CallError, Code
from thenar.frontend.service.params import MAX_REFERENCES, ImageSpec, Params
from thenar.template.encoding import MAGIC

_MAX_FIELDS = 1000
_MAX_FIELD_BYTES = 1 << 16


async def params_of_form(request: Request, params_type: type[Params]) -> dict[str, Any]:
    """Each field is the param of its name, and `image.side` is a hint for the file `image`.

    Raises:
        CallError: The form is malformed, or a hint is for no file.
    """
    try:
        form = await request.form(
            max_files=MAX_REFERENCES, max_fields=_MAX_FIELDS, max_part_size=_MAX_FIELD_BYTES
        )
    except HTTPException as error:
        raise CallError(Code.NOT_A_REQUEST, f"not a usable form: {error.detail}") from None
    except (ValueError, LookupError) as error:
        raise CallError(Code.NOT_A_REQUEST, f"not a usable form: {error}") from None
    try:
        return await _params(form, params_type)
    finally:
        await form.close()


async def _params(form: FormData, params_type: type[Params]) -> dict[str, Any]:
    files: dict[str, list[dict[str, Any]]] = {}
    texts: dict[str, list[str]] = {}
    for name, part in form.multi_items():
        if isinstance(part, UploadFile):
            content = await part.read()
            kind = "template" if content.startswith(MAGIC) else "bytes"
            files.setdefault(name, []).append({kind: content})
        else:
            texts.setdefault(name, []).append(part)

    params: dict[str, Any] = {}
    for name, values in texts.items():
        file, _, hint = name.partition(".")
        if file not in files:
            params[name] = _typed(values, params_type, name)
            continue
        for image in files[file]:
            image[hint] = _typed(values, ImageSpec, hint)
    for name, images in files.items():
        params[name] = images[0] if len(images) == 1 else images
    return params


def _typed(values: list[str], struct: type[Params], name: str) -> object:
    """The first reading that fits the field: as text, as JSON, or as a list of its repeats.

    What fits nothing stays as it is, for the params' own check to refuse.
    """
    readings: list[object] = [values]
    if len(values) == 1:
        readings = [values[0], values]
        with suppress(ValueError, RecursionError):
            readings.insert(1, json.loads(values[0]))
    types = {field.encode_name: field.type for field in msgspec.structs.fields(struct)}
    for reading in readings:
        with suppress(msgspec.ValidationError, KeyError, UnicodeError, OverflowError):
            return msgspec.to_builtins(msgspec.convert(reading, types[name], strict=False))
    return readings[0]
