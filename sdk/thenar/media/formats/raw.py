"""Camera RAW and DNG, developed by LibRaw from the sensor's data and never from a preview."""

import io
import re
from collections.abc import Iterator
from functools import partial

from thenar.errors import ImageError
from thenar.media.damage import with_missing
from thenar.media.failures import unsupported
from thenar.media.formats.parts import Part, Still
from thenar.media.pixels import Photo, check_size, photo_of

# Those that do not start as a TIFF does.
_SIGNATURE = re.compile(
    rb"""
      ....ftypcrx          # Canon CR3
    | II\x1a\0\0\0HEAPCCDR # Canon CRW
    | FUJIFILMCCD-RAW      # Fujifilm RAF
    | \0MRM                # Minolta MRW
    | IIR[OS] | MMOR       # Olympus ORF
    | IIU\0                # Panasonic RW2
    """,
    re.VERBOSE | re.DOTALL,
)
# Cameras pad a file with fewer zeros than this.
_MOST_PADDING_SHARE = 0.02


def accepts(start: bytes) -> bool:
    return bool(_SIGNATURE.match(start))


def parts(data: bytes) -> Iterator[Part]:
    yield Still(partial(_develop, data))


def _develop(data: bytes, hand_span: float | None) -> Photo:
    import rawpy

    try:
        with rawpy.imread(io.BytesIO(data)) as sensor:
            check_size(sensor.sizes.raw_width, sensor.sizes.raw_height)
            # LibRaw turns it upright. PPG is several times quicker than the default, AHD.
            pixels = sensor.postprocess(
                use_camera_wb=True, demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG
            )
    except rawpy.LibRawFileUnsupportedError as error:
        raise unsupported("LibRaw does not read this kind of RAW file") from error
    except rawpy.LibRawUnsufficientMemoryError as error:
        raise MemoryError from error
    except rawpy.LibRawError as error:
        raise ImageError("its RAW data is damaged or cut off") from error
    photo = photo_of(pixels, hand_span)
    ends_in_zeros = len(data.rstrip(b"\0")) < (1 - _MOST_PADDING_SHARE) * len(data)
    return with_missing(photo, None, "cut off") if ends_in_zeros else photo
