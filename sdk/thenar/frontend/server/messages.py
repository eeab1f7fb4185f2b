"""What the server sends to a decoding process: a line of JSON, then the files that it mentions.

Photos travel raw, since base64 would cost the server's one busy thread more than all else.
"""

import json
from typing import IO, Any

import msgspec

_FILE_LENGTH = "$bytes"


def encode(message: object) -> list[bytes]:
    """Gives the pieces to write, in order. The message may hold structs and bytes."""
    files: list[bytes] = []

    def set_aside(content: bytes) -> dict[str, int]:
        files.append(content)
        return {_FILE_LENGTH: len(content)}

    plain = msgspec.to_builtins(message, builtin_types=(bytes,), enc_hook=bytes)
    line = json.dumps(plain, default=set_aside).encode() + b"\n"
    return [line, *files]


def read(stream: IO[bytes]) -> Any:
    """Gives the next message, or None at the stream's end."""

    def fill_in(value: dict[str, Any]) -> Any:
        return stream.read(value[_FILE_LENGTH]) if _FILE_LENGTH in value else value

    line = stream.readline()
    return json.loads(line, object_hook=fill_in) if line.endswith(b"\n") else None
