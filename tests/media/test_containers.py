import bz2
import gzip
import io
import lzma
import os
import zipfile
from pathlib import Path

import pytest

import thenar
from made_files import (
    difference,
    marked_encrypted,
    noise,
    read_all,
    saved,
    seven_zipped,
    tarred,
    video_of,
    zipped,
)
from thenar.media.containers import members as limits
from thenar.media.containers.naming import split_source
from thenar.media.containers.unpacking import unpack
from thenar.media.photo import load
from thenar.media.sources import fetch_sources, open_source

PICTURES = [noise(seed) for seed in range(3)]
FILES = {f"folder/{n}.png": saved(picture, "PNG") for n, picture in enumerate(PICTURES)}
PACKERS = {
    "zip": zipped,
    "zip stored": lambda files: zipped(files, zipfile.ZIP_STORED),
    "zip bzip2": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "zip lzma": lambda files: zipped(files, zipfile.ZIP_LZMA),
    "tar": tarred,
    "tgz": lambda files: tarred(files, "gz"),
    "tbz": lambda files: tarred(files, "bz2"),
    "txz": lambda files: lzma.compress(tarred(files), preset=0),
    "7z": seven_zipped,
}


def unpacked(tmp_path, data):
    """By source below the container: its content if it is media, else its error or None."""
    (path := tmp_path / "box").write_bytes(data)
    (spool := tmp_path / "spool").mkdir(exist_ok=True)
    found = {}
    for item in unpack(str(path), spool):
        name = item.source[len(str(path)) :].replace(os.sep, "/").removeprefix("/!/")
        assert name not in found
        found[name] = Path(item.copy).read_bytes() if item.copy else item.error
    return found


@pytest.mark.parametrize("kind", PACKERS)
def test_each_kind_is_unpacked_and_opened_again(tmp_path, kind):
    assert unpacked(tmp_path, PACKERS[kind](FILES)) == FILES | {"": None}
    assert difference(load(tmp_path / "box/!/folder/1.png"), PICTURES[1]) == 0
    with pytest.raises(thenar.ImageError, match="no such member"):
        load(tmp_path / "box/!/folder/3.png")


def test_zstandard_and_deflate_64(tmp_path):
    import inflate64
    from py7zr.compressor import zstd

    assert unpacked(tmp_path, zstd.compress(tarred(FILES))) == FILES | {"": None}
    content = FILES["folder/0.png"]
    deflater = inflate64.Deflater()
    packed = deflater.deflate(content) + deflater.flush()
    data = bytearray(zipped({"a": packed}, zipfile.ZIP_STORED))
    data[8] = data[data.rindex(b"PK\x01\x02") + 10] = 9
    assert unpacked(tmp_path, data)["a"] == content


def test_nested_members_are_fetched_in_one_pass(tmp_path):
    clip = video_of("avi", [PICTURES[0]] * 3)
    inner = {"a.zip": zipped(FILES), "b.gz": gzip.compress(clip)}
    found = unpacked(tmp_path, tarred(inner, "gz"))
    media = {name: content for name, content in found.items() if content}
    assert [*media] == [*(f"a.zip/!/{name}" for name in FILES), "b.gz/!/content"]
    sources = {str(tmp_path / "box/!" / name): content for name, content in media.items()}
    fetched = dict(fetch_sources([*sources, absent := str(tmp_path / "box/!/a.zip/!/absent")]))
    (tmp_path / "box").unlink()
    assert isinstance(fetched.pop(absent), thenar.ImageError)
    for source, member in fetched.items():
        with open_source(member) as file:
            assert file.read() == sources[source] and read_all(member)[0]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", [zipped, tarred])
def test_any_name_gives_a_source_of_its_own(tmp_path, pack):
    names = ["../../out", "/abs", "a", "a", "a%#2", "!/!", "b/./c", "d\\..\\e", "f\n", "手", "g. "]
    files = [(name, saved(noise(n), "BMP")) for n, name in enumerate(names)]
    found = unpacked(tmp_path, pack(files))
    assert sorted(os.listdir(tmp_path)) == ["box", "spool"]
    for name, (_, content) in zip([*found][:-1], files, strict=True):
        source = os.path.realpath(tmp_path / "box" / "!" / name)
        assert split_source(source) == (os.path.realpath(tmp_path / "box"), [name])
        with open_source(source) as file:
            assert file.read() == content


def test_a_real_folder_named_as_the_boundary(tmp_path):
    (tmp_path / "!").mkdir()
    (tmp_path / "!/a").write_bytes(zipped(FILES))
    assert load(tmp_path / "!/a/!/folder/0.png").size == PICTURES[0].size


def test_pictures_and_attachments_of_a_pdf(tmp_path):
    import pypdfium2

    lossless = PICTURES[1].convert("P")
    document = pypdfium2.PdfDocument(
        saved(PICTURES[0], "PDF", save_all=True, append_images=[lossless])
    )
    document.new_attachment("a.png").set_data(FILES["folder/2.png"])
    document.save(file := io.BytesIO())
    found = unpacked(tmp_path, file.getvalue())
    assert [*found] == ["page 1 picture 1.jpg", "page 2 picture 1.ppm", "attachments/a.png", ""]
    for name, picture in zip(found, [PICTURES[0], lossless, PICTURES[2]], strict=False):
        assert difference(load(tmp_path / "box/!" / name), picture) < 4


def test_what_is_encrypted_is_told_of_and_the_rest_is_read(tmp_path):
    found = unpacked(tmp_path, marked_encrypted(zipped(FILES)))
    assert found["folder/0.png"].kind == "unsupported" and "encrypted" in str(found["folder/0.png"])
    assert found["folder/1.png"] == FILES["folder/1.png"]
    hidden = seven_zipped(FILES, password="secret", header_encryption=True)
    assert "encrypted" in str(unpacked(tmp_path, hidden)[""])


@pytest.mark.parametrize("kind", ["zip", "zip stored", "tar", "tgz"])
def test_a_cut_off_archive_gives_what_it_has(tmp_path, kind):
    data = PACKERS[kind](FILES)
    end = len(data.rstrip(b"\0")) * 7 // 8
    found = unpacked(tmp_path, data[:end])
    assert found["folder/1.png"] == FILES["folder/1.png"]
    assert FILES["folder/2.png"].startswith(found["folder/2.png"])
    assert found[""].kind == "corrupt"


@pytest.mark.parametrize("filler", [b"\0", b"?"])
def test_members_after_a_damaged_tar_header_are_read(tmp_path, filler):
    data = bytearray(tarred(FILES))
    header = data.index(b"folder/1.png")
    data[header : header + 512] = filler * 512
    found = unpacked(tmp_path, data)
    assert [*found] == ["folder/0.png", "folder/2.png", ""] and "damaged" in str(found[""])


def nested(content, depth, copies):
    for _ in range(depth):
        content = zipped({str(n): content for n in range(copies)})
    return content


BOMBS = {
    "nested": lambda: nested(bytes(1 << 18), 4, 8),
    "many members": lambda: nested(b"", 5, 8),
    "deep": lambda: nested(b"", 40, 1),
    "bzip2": lambda: bz2.compress(bytes(1 << 20)) * 999,
    "tar": lambda: gzip.compress(tarred({"a": b"a"})) + gzip.compress(bytes(1 << 20)) * 99,
    "7z": lambda: seven_zipped({"a": bytes(1 << 23)}),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_bomb_is_refused_and_what_follows_it_is_read(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "FREE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "FREE_MEMBERS", 100)
    # The outer archive is large enough to pay for the bomb's share.
    files = {"bomb": BOMBS[kind](), "filler": os.urandom(1 << 19)} | FILES
    found = unpacked(tmp_path, zipped(files, zipfile.ZIP_STORED))
    refusals = [error for error in found.values() if "limit" in str(error)]
    assert refusals and {error.kind for error in refusals} == {"unsupported"}
    assert len(found) < 1000 and found["folder/2.png"] == FILES["folder/2.png"]
