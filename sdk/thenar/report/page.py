"""HTML, built as a tree, so that names and paths always stay text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

Rows = Sequence[Sequence[object]]

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #1b1b1b; max-width: 58rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem } h3 { font-size: 1rem }
h2, h3 { margin: 1.2rem 0 .4rem; break-after: avoid } section { break-before: page }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem .9rem .25rem 0;
  border-bottom: 1px solid #ddd }
th, td:first-child { overflow-wrap: break-word }
.note { border-left: 4px solid #b45309; padding: .3rem .8rem; background: #fff8ef }
.row { display: flex; gap: 1rem; align-items: flex-start }
.row figure { flex: 1; min-width: 0 }
figure { margin: .4rem 0 } figcaption { color: #444; font-size: .9em }
img, svg { max-width: 100% } img, svg { max-height: 19rem }
figure, tr, .row { break-inside: avoid }
@page { margin: 16mm }
@media print { body { margin: 0; max-width: none; font-size: 10pt } }
"""


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """In an attribute's name, an underscore is a hyphen, or nothing if it comes last."""
    named = {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, named)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(rows: Rows, *, header: bool = True) -> Element:
    def line(cells: Sequence[object], kind: str) -> Element:
        return tag("tr", *(tag(kind, c if isinstance(c, Element) else str(c)) for c in cells))

    head = [tag("thead", line(rows[0], "th"))] if header else []
    return tag("table", *head, tag("tbody", *(line(row, "td") for row in rows[len(head) :])))


def figure(picture: Element, caption: str) -> Element:
    return tag("figure", picture, tag("figcaption", caption))


def row(*figures: Element) -> Element:
    return tag("div", *figures, class_="row")


def bullets(lines: Iterable[str]) -> Element:
    return tag("ul", *(tag("li", line) for line in lines))


def page(title: str, *body: Element) -> bytes:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width"),
        tag("title", title),
        tag("style", _STYLE),
    )
    html = tag("html", head, tag("body", tag("h1", title), *body), lang="en")
    text = "<!doctype html>\n" + tostring(html, encoding="unicode", method="html")
    # A file name need not be valid Unicode.
    return text.encode(errors="backslashreplace")
