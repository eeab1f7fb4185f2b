"""The pictures on a PDF's pages, and its attached files. No page is rendered."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import IO, Any

import numpy as np

from thenar.errors import ImageError
from thenar.media.containers.members import Budget, Member, Members, refused
from thenar.media.failures import unsupported
from thenar.media.pixels import check_size, to_rgb

NAME = "PDF"

# Pictures in these encodings are whole files, and are given as they are stored.
_SUFFIXES = {"DCTDecode": "jpg", "DCT": "jpg", "JPXDecode": "jp2"}
_MOST_NESTED_FORMS = 32
# PDFium may be used by one thread at a time, even for different documents.
_LOCK = threading.RLock()


def accepts(start: bytes) -> bool:
    return start.lstrip(b"\xef\xbb\xbf\0\t\r\n ").startswith(b"%PDF-")


def members(file: IO[bytes], budget: Budget) -> Members:
    found = _members(file, budget)
    try:
        while True:
            with _LOCK:
                member = next(found, None)
            if member is None:
                return
            yield member
    finally:
        with _LOCK:
            found.close()


def _members(file: IO[bytes], budget: Budget) -> Generator[Member, None, None]:
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise unsupported("it is encrypted") from error
        raise ImageError("the PDF is damaged or cut off") from error
    with closing(document):
        for index in range(len(document)):
            budget.spend(members=1)
            try:
                yield from _pictures_on(document, index, budget)
            except pdfium.PdfiumError:
                yield refused(f"page {index + 1}", None, ImageError("the page is damaged"))
        for index in range(document.count_attachments()):
            attachment = document.get_attachment(index)
            content = partial(_blocks, attachment.get_data, budget)
            yield Member(f"attachments/{attachment.get_name()}", None, content)


def _pictures_on(document: Any, index: int, budget: Budget) -> Iterator[Member]:
    import pypdfium2.raw as pdfium_c

    # Photos are also pasted in as stamps. This moves them into the page, in memory only.
    with closing(document[index]) as page:
        if pdfium_c.FPDFPage_GetAnnotCount(page):
            pdfium_c.FPDFPage_Flatten(page, pdfium_c.FLAT_NORMALDISPLAY)
    with closing(document[index]) as page:
        pictures = page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE], _MOST_NESTED_FORMS)
        for number, picture in enumerate(pictures, 1):
            encodings = picture.get_filters(skip_simple=True)
            suffix = _SUFFIXES.get(encodings[0]) if len(encodings) == 1 else None
            read = partial(picture.get_data, True) if suffix else partial(_as_ppm, picture)
            name = f"page {index + 1} picture {number}.{suffix or 'ppm'}"
            yield Member(name, None, partial(_blocks, read, budget))


def _blocks(read: Callable[[], Any], budget: Budget) -> Iterator[bytes]:
    with _LOCK:
        content = bytes(read())
    budget.spend(size=len(content))
    yield content


def _as_ppm(picture: Any) -> bytes:
    """PPM has no choices to make, so the same pixels always get the same hash."""
    check_size(*picture.get_px_size())
    with closing(picture.get_bitmap()) as bitmap:
        layers = np.atleast_3d(bitmap.to_numpy())
        # PDFium's order is blue, green, red.
        pixels = to_rgb(layers[..., 2::-1] if layers.shape[2] >= 3 else layers)
        return b"P6 %d %d 255\n" % (pixels.shape[1], pixels.shape[0]) + pixels.tobytes()
