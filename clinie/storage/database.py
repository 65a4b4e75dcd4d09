"""SQLite connection settings and transactions, shared by all stores, and the schema version of `store.sqlite`."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from clinie.common.errors import InputError

STORE_MIGRATIONS: tuple[Callable[[sqlite3.Connection], object], ...] = ()
"""Append only. Element N upgrades schema version N to N + 1; version 0 is the schema of project format 1.

Each store creates its tables on first use, so a migration must skip a table that does not exist yet.
"""


def _connect_database(path: Path) -> sqlite3.Connection:
    if path.is_file() and not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists():
        # SQLite cannot create its WAL file in a read-only directory, and the database cannot change there.
        return sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", isolation_level=None, uri=True)
    return sqlite3.connect(path, isolation_level=None, timeout=60)


def open_database(path: Path) -> sqlite3.Connection:
    connection = _connect_database(path)
    connection.executescript(
        """
        PRAGMA journal_mode = WAL;    -- readers see the old state or the new, and never wait
        PRAGMA synchronous = NORMAL;
        PRAGMA foreign_keys = ON;
        PRAGMA secure_delete = ON;    -- overwrite deleted text in free pages
        PRAGMA temp_store = MEMORY;   -- write nothing to the system's temporary directory
        """
    )
    return connection


@contextmanager
def begin_transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Run the block in a transaction. A nested block joins the outer transaction."""
    if connection.in_transaction:
        yield
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def check_store_version(path: Path) -> None:
    """Raise `InputError` if the store at `path` has a newer schema version. The file is not modified."""
    # A corrupt or unreadable store is reported when it is used, and does not block commands that never use it.
    with suppress(sqlite3.DatabaseError), closing(_connect_database(path)) as connection:
        if (version := _get_schema_version(connection)) > len(STORE_MIGRATIONS):
            raise InputError(
                f"{path}: a newer clinie wrote this store (schema version {version}; this clinie supports up to "
                f"{len(STORE_MIGRATIONS)}). Upgrade clinie to open it. Nothing was changed."
            )


def open_store(path: Path) -> sqlite3.Connection:
    """Open the store at `path`, and apply its pending migrations in one transaction."""
    connection = open_database(path)
    if _get_schema_version(connection) >= len(STORE_MIGRATIONS):
        return connection
    if not os.access(path.parent, os.W_OK):  # A read-only project is served from a migrated copy in memory.
        with closing(connection) as disk_connection:
            disk_connection.backup(connection := open_database(Path(":memory:")))
    with begin_transaction(connection):
        # Read the version again under the lock, because another process may have migrated the store meanwhile.
        for version in range(_get_schema_version(connection), len(STORE_MIGRATIONS)):
            STORE_MIGRATIONS[version](connection)
            connection.execute(f"PRAGMA user_version = {version + 1}")
    return connection


def _get_schema_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
