"""Text from a seized disk, made safe to show."""

import unicodedata

_SPACES = "Zs"


def printable(value: object) -> str:
    r"""Spells out each character that would not show as itself, such as `\n` or `\u202e`.

    A name may hold line breaks, a terminal's control codes, bytes that are not Unicode, or a
    right-to-left override that makes it read as another name.
    """
    text = str(value)
    return text if text.isprintable() else "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable() or unicodedata.category(character) == _SPACES:
        return character
    return character.encode("unicode_escape").decode()
