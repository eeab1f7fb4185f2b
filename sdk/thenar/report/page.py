"""Fills the templates in `pages/`. Every value is written as text, whatever it holds."""

import base64
import hashlib
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

from markupsafe import Markup

from thenar.support.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment


def render(name: str, /, **values: object) -> bytes:
    """One self-contained HTML file, from the template of this name."""
    return _environment().get_template(name).render(values).encode()


@cache
def _environment() -> "Environment":
    # Imported here, so that a command that writes no page does not wait for it.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("thenar.report", "pages"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["assets"] = _assets
    environment.filters["css_string"] = _css_string
    environment.filters["policy_hash"] = _policy_hash
    return environment


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, Markup) else printable(value)


def _assets(*names: str) -> Markup:
    """Our own style sheets or scripts, as they are."""
    folder = resources.files("thenar.report") / "pages"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def _css_string(text: str) -> Markup:
    """HTML's escapes mean nothing in a style sheet, so each character is given by its number."""
    escaped = "".join(f"\\{ord(character):06x}" for character in printable(text))
    return Markup(f'"{escaped}"')


def _policy_hash(script: str) -> str:
    """What a content security policy names to let this script run, and no other."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
