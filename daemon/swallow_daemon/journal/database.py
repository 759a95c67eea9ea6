"""What the SQLite files in the state folder share: versions, durability, and what to do about damage."""

import itertools
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from swallow_core import atomic
from swallow_core.errors import UserError

FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)

_MAGIC = b"SQLite format 3\0"
_LOG_TRIES = 300
# SQLite calls these errors of use. With the journal's few fixed statements, only a changed file can cause them.
_SIGNS_OF_DAMAGE = ("no such", "malformed", "unsupported file format", "Could not decode", "table ")


def refuse_newer(path: Path, known_format: int) -> None:
    """Without changing the file, which even closing an ordinary connection may do.

    Call it before this process opens the database: to close a file drops all of a process's locks on it.
    """
    if not path.exists():
        return
    with path.open("rb") as file:
        header = file.read(64)
    version = int.from_bytes(header[60:], "big") if header.startswith(_MAGIC) else 0
    if version <= known_format and Path(f"{path}-wal").exists():
        with reading(path) as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
    _refuse(path, version, known_format)


def connect(path: Path) -> sqlite3.Connection:
    """To a database that exists. Each commit is synced to disk, and what is deleted is overwritten."""
    db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, check_same_thread=False)
    try:
        db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON")
    except sqlite3.Error:
        db.close()
        raise
    return db


def open_database(path: Path, schema: str, known_format: int) -> sqlite3.Connection:
    """It is made if need be."""
    if not path.exists():
        path.touch(0o600)
    if path.stat().st_mode & 0o077:
        path.chmod(0o600)
    db = connect(path)
    try:
        db.execute("PRAGMA journal_mode = WAL")
        # One that is made already needs no write lock, which another process may be holding.
        if db.execute("PRAGMA user_version").fetchone()[0] != known_format:
            db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {known_format}; COMMIT")
    except sqlite3.Error:
        db.close()
        raise
    return db


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view, which holds up no writer."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
        db.execute("BEGIN")
        yield db


def check(db: sqlite3.Connection) -> None:
    """Read every page."""
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])


def is_damage(error: Exception) -> bool:
    """As against a full or failing disk, which may pass."""
    certain = type(error) in (sqlite3.DatabaseError, sqlite3.IntegrityError, UnicodeDecodeError)
    return certain or (isinstance(error, sqlite3.Error) and str(error).startswith(_SIGNS_OF_DAMAGE))


def set_aside(path: Path, why: str) -> Path:
    """Rename a database with its log, so that it still opens."""
    names = (path.with_stem(f"{path.stem}-{why}-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{kept}{suffix}")
    return kept


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    """For commands, which end with the cause where the daemon would carry on."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise UserError(f"{path} {'is damaged' if is_damage(error) else 'cannot be used'} ({error}).") from None


def cannot_store(what: str, error: Exception) -> str:
    cure = "Another program or command is writing to them." if "locked" in str(error) else "Check the disk."
    return f"{what} cannot be stored ({error}). {cure}"


def empty_log(db: sqlite3.Connection) -> None:
    """After an erasure, since the write-ahead log holds pages as they were."""
    (patience_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 50")  # While it waits for readers, it holds up other writers.
    try:
        for _ in range(_LOG_TRIES):
            if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                return
            time.sleep(0.1)
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience_ms}")
    raise UserError("Another program is reading the database, so its log still holds old pages. Restart the service.")


def checked_copy(path: Path, target: Path) -> None:
    """One file with no log, which appears whole or not at all. The database may be in use."""
    with atomic.replacing(target) as draft:
        draft.touch(0o600)
        with closing(sqlite3.connect(draft)) as copy, reading(path) as db:
            check(db)
            db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")


def refuse_version(path: Path, db: sqlite3.Connection, known_format: int) -> None:
    """`refuse_newer`, for a database that this process may have open."""
    _refuse(path, db.execute("PRAGMA user_version").fetchone()[0], known_format)


def _refuse(path: Path, version: int, known_format: int) -> None:
    if version > known_format:
        raise UserError(f"{path} was written by a newer swallowd. Upgrade, or use another state_dir.")
