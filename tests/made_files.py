"""Makes files of many kinds in memory."""

import io
import struct
import tarfile
import zipfile
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from thenar.errors import ImageError
from thenar.media.pictures import read_pictures


def saved(image, kind, **options):
    file = io.BytesIO()
    # Pillow leaves one encoder's settings on an image for the next to trip over.
    image = image.copy()
    if "append_images" in options:
        options["append_images"] = [further.copy() for further in options["append_images"]]
    if kind == "HEIF":
        heif = pytest.importorskip("pillow_heif").from_pillow(image)
        for further in options.pop("append_images", []):
            heif.add_from_pillow(further)
        # Wine cannot give x265 its pool of threads.
        settings = {"preset": "ultrafast", "x265:pools": "none"}
        heif.save(file, quality=90, enc_params=settings, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def difference(photo, image):
    return np.abs(photo.pixels.astype(int) - np.asarray(image.convert("RGB"))).mean()


def read_all(source, per_second=5.0):
    """A source's photos, and its errors."""
    items = list(read_pictures(source, per_second))
    errors = [item for item in items if isinstance(item, ImageError)]
    return [item for item in items if not isinstance(item, ImageError)], errors


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members, compression=""):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def seven_zipped(members, **options):
    import py7zr

    file = io.BytesIO()
    quick = None if options else [{"id": py7zr.FILTER_LZMA2, "preset": 0}]
    with py7zr.SevenZipFile(file, "w", filters=quick, **options) as archive:
        for name, content in members.items():
            archive.writestr(content, name)
    return file.getvalue()


def marked_encrypted(archive):
    """Sets the flag of a ZIP's first member."""
    changed = bytearray(archive)
    changed[6] |= 1
    directory = int.from_bytes(archive[-6:-2], "little")
    changed[directory + 8] |= 1
    return bytes(changed)


def tiff_of(tags, content):
    """One directory of (tag, type, values), whose only strip is `content`."""
    codes = {1: "B", 2: "B", 3: "H", 4: "I", 5: "I", 10: "i"}
    tags = sorted([*tags, (273, 4, [8]), (279, 4, [len(content)])])
    body = content + bytes(len(content) % 2)
    entries = b""
    for tag, kind, values in tags:
        packed = struct.pack(f"<{len(values)}{codes[kind]}", *values)
        if len(packed) > 4:
            packed, body = struct.pack("<I", 8 + len(body)), body + packed + bytes(len(packed) % 2)
        count = len(values) // (2 if kind in (5, 10) else 1)
        entries += struct.pack("<HHI4s", tag, kind, count, packed)
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory


def dng_of(image, compression=1):
    """An imitation of a camera's: a Bayer mosaic of 12 bits."""
    linear = (np.asarray(image) / 255) ** 2.2 * 4095
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    tags = [
        (256, 4, [image.width]),
        (257, 4, [image.height]),
        (258, 3, [16]),
        (259, 3, [compression]),
        (262, 3, [32803]),
        (277, 3, [1]),
        (278, 4, [image.height]),
        (33421, 3, [2, 2]),
        (33422, 1, [0, 1, 1, 2]),
        (50706, 1, [1, 4, 0, 0]),
        (50717, 4, [4095]),
        (50728, 5, [1] * 6),
    ]
    return tiff_of(tags, mosaic.astype("<u2").tobytes())


def video_of(kind, *streams, codec="mpeg4", aspect=None, sound_seconds=0, times=None, **options):
    """At 25 frames a second. `times` gives each frame's own time, counted in frames."""
    av = pytest.importorskip("av")
    file = io.BytesIO()
    rotation = options.pop("rotation", None)
    with av.open(file, "w", format=kind, options=options) as container:
        outputs = []
        for pictures in streams:
            stream = container.add_stream(codec, rate=25)
            encoder = stream.codec_context
            encoder.width, encoder.height = pictures[0].size
            encoder.pix_fmt, encoder.bit_rate, encoder.gop_size = "yuv420p", 2_000_000, 5
            if aspect:
                encoder.sample_aspect_ratio = aspect
            if rotation:
                stream.set_display_rotation(rotation[0], hflip=rotation[1])
            outputs.append(stream)
        if sound_seconds:
            sound = container.add_stream("mp2" if kind != "mp4" else "aac", 32000, layout="mono")
            silence = np.zeros((1, int(32000 * sound_seconds)), np.int16)
            frame = av.AudioFrame.from_ndarray(silence, format="s16", layout="mono")
            frame.sample_rate, frame.pts = 32000, 0
            container.mux([*sound.encode(frame), *sound.encode()])
        for stream, pictures in zip(outputs, streams, strict=True):
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_image(picture)
                frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return file.getvalue()


def noise(seed, size=(64, 48)):
    """A picture that no other seed's is like, and that survives compression."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR)
