"""The schema version of private/store.sqlite, and its migrations."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from studies import Study

from clinie.storage import database
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry


@pytest.fixture
def study(tmp_path):
    """A project that the first release wrote. Its store has schema version 0."""
    return Study(shutil.copytree(Path(__file__).parents[1] / "formats/1", tmp_path / "study"))


def execute_sql(study, statement):
    with closing(sqlite3.connect(study.root / "private/store.sqlite", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def read_project_files(study):
    return {path: path.read_bytes() for path in study.root.rglob("*") if path.is_file()}


def create_probe_table(connection):
    connection.execute("CREATE TABLE probe AS SELECT record_id FROM records")


def rename_probe_column(connection):
    connection.execute("ALTER TABLE probe RENAME record_id TO renamed")


def read_probe_table(study):
    with closing(Project(study.root)) as project:
        return project.store.execute("SELECT renamed FROM probe").fetchall()


@pytest.mark.parametrize("command", ["status", "run", "verify", "query sedation", "aliases add sedation zonked"])
def test_newer_schema_version_is_rejected_without_changes(study, command):
    execute_sql(study, f"PRAGMA user_version = {len(database.STORE_MIGRATIONS) + 1}")
    execute_sql(study, "PRAGMA journal_mode = DELETE")
    expected_files = read_project_files(study)
    assert "store.sqlite: a newer clinie wrote this store" in study.run(*command.split(), status=2).stderr
    assert read_project_files(study) == expected_files


def test_pending_migrations_run_once_in_order(study, monkeypatch):
    monkeypatch.setattr(database, "STORE_MIGRATIONS", (create_probe_table,))
    with closing(Project(study.root)) as project:
        assert RecordRegistry(project).find("P-1")
    assert execute_sql(study, "PRAGMA user_version") == [(1,)]
    monkeypatch.setattr(database, "STORE_MIGRATIONS", (create_probe_table, rename_probe_column))
    for _ in range(2):
        assert ("P-1",) in read_probe_table(study)
    assert execute_sql(study, "PRAGMA user_version") == [(2,)]


def test_failed_migration_rolls_back_all_pending_migrations(study, monkeypatch):
    monkeypatch.setattr(database, "STORE_MIGRATIONS", (create_probe_table, create_probe_table))
    with pytest.raises(sqlite3.OperationalError, match="already exists"):
        read_probe_table(study)
    assert execute_sql(study, "PRAGMA user_version") == [(0,)]
    assert execute_sql(study, "SELECT name FROM sqlite_master WHERE name = 'probe'") == []


def test_read_only_store_is_migrated_in_memory(study, monkeypatch):
    monkeypatch.setattr(database, "STORE_MIGRATIONS", (create_probe_table, rename_probe_column))
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # File modes do not restrict root.
    expected_files = read_project_files(study)
    assert ("P-1",) in read_probe_table(study)
    assert read_project_files(study) == expected_files


def test_new_store_has_the_current_version(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "STORE_MIGRATIONS", (*database.STORE_MIGRATIONS, lambda _: None))
    with closing(database.open_store(tmp_path / "store.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(database.STORE_MIGRATIONS),)
