"""SQLite databases in `cache/`, which are rebuilt rather than repaired."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from clinie.storage.database import begin_transaction, open_database


def open_cache(path: Path, schema: list[str], version: int) -> sqlite3.Connection:
    """Open the cache at `path`, recreating it if missing, corrupt or not at `version`; in memory if not writable."""
    if not os.access(path.parent if path.parent.is_dir() else path.parent.parent, os.W_OK):
        connection = open_database(Path(":memory:"))
        if path.is_file():
            with suppress(sqlite3.DatabaseError), closing(open_database(path)) as disk_connection:
                if disk_connection.execute("PRAGMA user_version").fetchone()[0] == version:
                    disk_connection.backup(connection)
    else:
        path.parent.mkdir(exist_ok=True)
        if _read_schema_version(path) not in (0, version):
            discard_cache(path)
        connection = open_database(path)
    if connection.execute("PRAGMA user_version").fetchone()[0] != version:
        with begin_transaction(connection):
            for statement in schema:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version}")
    return connection


def discard_cache(path: Path) -> None:
    for suffix in "", "-wal", "-shm":
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def is_corruption_error(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _read_schema_version(path: Path) -> int | None:
    connection = sqlite3.connect(path, timeout=60)
    try:
        connection.execute("SELECT count(*) FROM sqlite_master")
        return int(connection.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if not is_corruption_error(error):
            raise
        return None
    finally:
        connection.close()


def discard_corrupt_caches(directory: Path) -> bool:
    """Delete corrupt databases in `directory`; return whether any was. A full scan, for use after errors."""
    corrupt_paths = [path for path in directory.glob("*.sqlite") if not _check_integrity(path)]
    for path in corrupt_paths:
        discard_cache(path)
    return bool(corrupt_paths)


def _check_integrity(path: Path) -> bool:
    with closing(sqlite3.connect(path, timeout=60)) as connection, suppress(sqlite3.DatabaseError):
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'stems'").fetchone():
            connection.execute("INSERT INTO stems (stems) VALUES ('integrity-check')")
        return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    return False
