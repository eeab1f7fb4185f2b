"""The gallery's file and its transactions.

Each transaction opens the file and closes it again, and the journal is a rollback journal. So
between calls no lock is held and the file is whole: it may be copied, replaced or forked over.
"""

import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from thenar.errors import GalleryError
from thenar.gallery import conversion, schema, texts
from thenar.gallery.locks import file_lock, thread_lock
from thenar.support.files import create_private

# For SQLite's own locks, which only other programs than Thenar hold for long.
_BUSY_SECONDS = 30
_JOURNAL_KIND_OFFSET = 18
_WRITE_AHEAD_LOG = b"\x02"
_ANY_WRITE_PERMISSION = 0o222


class Database:
    """Safe to share among threads and processes. Transactions do not nest.

    Attributes:
        path: The file's absolute path.
        shards: The folder in which a run on a cluster keeps its unmerged results.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        if "\0" in os.fspath(path) or not os.path.basename(path):
            raise GalleryError(f"{os.fspath(path)!r} is not a file's name")
        self.path = Path(path).absolute()
        self.shards = self.path.with_name(f"{self.path.name}-shards")
        self._closed = False
        self._old_view: tuple[object, sqlite3.Connection] | None = None
        with self._explaining():
            self._lock = thread_lock(self.path)
            if create:
                # SQLite gives its journal the same permissions.
                with suppress(FileExistsError):
                    create_private(self.path)
        with self.connected(write=False, create=create):
            pass

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read within it is of one moment. Writers wait, so keep it short."""
        with self.connected(write=False) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All that is written within it is stored, or nothing."""
        with self.connected(write=True) as db:
            db.execute("BEGIN IMMEDIATE")
            yield db
            texts.sweep(db)
            db.execute("COMMIT")

    @contextmanager
    def connected(self, *, write: bool, create: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection under the file's lock. What it has not committed by the end is undone."""
        with self._lock, self._explaining():
            if self._closed:
                raise GalleryError(f"the gallery {self.path} is closed")
            if not self.path.is_file():
                raise GalleryError(f"there is no gallery {str(self.path)!r}")
            if write and not self._is_writable():
                raise GalleryError(f"the gallery {self.path}, or its folder, is read-only")
            while True:
                if not self._has_write_ahead_log():
                    with file_lock(self.path, write=write), closing(connect(self.path)) as db:
                        if self._format(db, create) == schema.FORMAT:
                            yield db
                            return
                if not self._is_writable():
                    with self._viewed_in_place() as db:
                        yield db
                    return
                self._bring_up_to_date(create)

    def backup(self, target: Path) -> None:
        """Copies the gallery as it is at one moment, to a file that appears only when whole."""
        if os.path.lexists(target):
            raise GalleryError(f"{str(target)!r} exists: name a new file for the backup")
        try:
            with draft_beside(target) as draft:
                with self.reading() as db, closing(connect(draft)) as copy:
                    db.backup(copy)
                create_private(target)
                draft.replace(target)
        except OSError as error:
            raise GalleryError(f"cannot write the backup {target}: {error.strerror}") from error

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._drop_old_view()

    def _format(self, db: sqlite3.Connection, create: bool) -> int:
        """0 for a blank file that is to become a gallery."""
        if create and schema.is_blank(db):
            return 0
        if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise GalleryError(f"{self.path} is not a Thenar gallery")
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if not 1 <= version <= schema.FORMAT:
            raise GalleryError(f"{self.path} has format {version}; upgrade Thenar to read it")
        return version

    def _bring_up_to_date(self, create: bool) -> None:
        self._drop_old_view()
        with file_lock(self.path, write=True):
            if self._has_write_ahead_log():
                self._leave_write_ahead_log(create)
            with closing(connect(self.path)) as db:
                db.execute("BEGIN IMMEDIATE")
                version = self._format(db, create)
                if version == 0:
                    os.chmod(self.path, 0o600)
                    schema.create(db)
                elif version == 1:
                    conversion.convert(db)
                db.execute("COMMIT")

    def _leave_write_ahead_log(self, create: bool) -> None:
        """Format 1 had one. What a killed program left in it goes into the file."""
        for ending in ("-wal", "-shm"):
            # A search of a read-only gallery used to leave these behind, read-only too.
            with suppress(OSError):
                shutil.copymode(self.path, self._beside(ending))
        with closing(connect(self.path)) as db:
            self._format(db, create)
            try:
                db.execute("PRAGMA journal_mode = DELETE")
            except sqlite3.OperationalError as error:
                raise GalleryError(
                    f"cannot convert {self.path} from an earlier release's format ({error}): "
                    "close the other programs that have it open"
                ) from error

    def _viewed_in_place(self) -> sqlite3.Connection:
        """A read-only gallery of format 1, with its small tables converted in memory."""
        log = self._beside("-wal")
        states = [file.stat() for file in (self.path, log) if file.exists()]
        identity = [(state.st_ino, state.st_size, state.st_mtime_ns) for state in states]
        if self._old_view is None or self._old_view[0] != identity:
            self._drop_old_view()
            # Neither way takes a lock or makes a file.
            unlocked = "win32-none" if os.name == "nt" else "unix-none"
            db = connect(self.path, f"mode=ro&vfs={unlocked}" if log.exists() else "immutable=1")
            try:
                if self._format(db, create=False) == 1:
                    conversion.convert_in_memory(db)
            except BaseException:
                db.close()
                raise
            self._old_view = identity, db
        return self._old_view[1]

    def _drop_old_view(self) -> None:
        if self._old_view:
            self._old_view[1].close()
        self._old_view = None

    def _has_write_ahead_log(self) -> bool:
        """Asking SQLite would make files beside it."""
        with open(self.path, "rb", buffering=0) as file:
            file.seek(_JOURNAL_KIND_OFFSET)
            return file.read(1) == _WRITE_AHEAD_LOG

    def _is_writable(self) -> bool:
        """A file that is marked read-only stays untouched, even for the superuser."""
        real = self.path.resolve()
        marked = real.stat().st_mode & _ANY_WRITE_PERMISSION
        return bool(marked) and os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)

    def _beside(self, ending: str) -> Path:
        return Path(f"{self.path.resolve()}{ending}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            malformed = schema.is_damage(error) and "malformed" in str(error)
            advice = ": run `thenar check --repair`" if malformed else ""
            raise GalleryError(f"cannot use the gallery {self.path}: {error}{advice}") from error


def connect(path: Path, options: str = "mode=rw") -> sqlite3.Connection:
    """Opens an existing file, with the settings that keep its content private."""
    # With its separators escaped too, a Windows share's path is not taken for a host's name.
    escaped = "".join(f"%{byte:02X}" for byte in os.fsencode(path.absolute()))
    db = sqlite3.connect(
        f"file:{escaped}?{options}",
        uri=True,
        timeout=_BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        if "vfs" in options:
            # A write-ahead log's index then stays in memory.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        # Sorting must not spill names to another file, and freed pages must not keep them.
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA trusted_schema = OFF")
        # Or a power cut could bring the journal back, and with it what was erased.
        db.execute("PRAGMA synchronous = EXTRA")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """A new private file in the same folder, which is gone afterwards."""
    draft = path.with_name(f"{path.name}-draft-{uuid.uuid4().hex[:8]}")
    create_private(draft)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
