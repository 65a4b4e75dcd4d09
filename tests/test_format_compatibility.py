"""Projects written by a release must give that release's output. See `tests/formats/README.md`.

These tests use only the command line, so that they are independent of the package's modules.
"""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import pytest
from studies import Study

FORMATS_DIRECTORY = Path(__file__).parent / "formats"
FIXTURE_NAMES = "1-english", "1-dutch"
PROBABILITY_TOLERANCE = 0.0015
"""Probabilities are printed with three decimals, so this allows one rounding step."""
REQUIRES_TORCH = pytest.mark.requires("torch")
"""The Dutch fixture has a neural network, which `predict` and `export` load."""


def read_manifest(fixture_name):
    return json.loads((FORMATS_DIRECTORY / fixture_name / "expected/manifest.json").read_bytes())


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def read_snapshot(fixture_name, snapshot_name):
    return parse_csv((FORMATS_DIRECTORY / fixture_name / "expected" / f"{snapshot_name}.csv").read_text("utf-8-sig"))


def run_snapshot_command(study, fixture_name, snapshot_name):
    return parse_csv(study.run(*read_manifest(fixture_name)["commands"][snapshot_name], "--format", "csv").stdout)


def list_source_files(study):
    return [study.root / "notes.csv", *study.root.glob("documents/*/*")]


def restore_source_mtimes(study, fixture_name):
    mtime_ns = read_manifest(fixture_name)["source_mtime_ns"]
    for path in list_source_files(study):
        os.utime(path, ns=(mtime_ns, mtime_ns))


def copy_project(fixture_name, output_directory):
    study = Study(shutil.copytree(FORMATS_DIRECTORY / fixture_name / "project", output_directory / "project"))
    restore_source_mtimes(study, fixture_name)
    return study


def select_columns(rows, *columns):
    return sorted(tuple(row[column] for column in columns) for row in rows)


def assert_rows_match(actual_rows, expected_rows):
    """Ignores row order, which depends on rounding, and added columns, which the CLI's contract allows."""
    columns = [column for column in expected_rows[0] if column != "probability"]
    assert select_columns(actual_rows, *columns) == select_columns(expected_rows, *columns)
    if "probability" in expected_rows[0]:
        actual, expected = (
            {row[:-1]: float(row[-1]) if row[-1] else None for row in select_columns(rows, *columns, "probability")}
            for rows in (actual_rows, expected_rows)
        )
        assert actual == pytest.approx(expected, abs=PROBABILITY_TOLERANCE)


def assert_snapshot_matches(study, fixture_name, snapshot_name):
    actual_rows = run_snapshot_command(study, fixture_name, snapshot_name)
    assert_rows_match(actual_rows, read_snapshot(fixture_name, snapshot_name))


@pytest.fixture(scope="module")
def shared_projects(tmp_path_factory):
    """One copy of each fixture for the read-only commands, so that its index is built once."""
    return {name: copy_project(name, tmp_path_factory.mktemp(name)) for name in FIXTURE_NAMES}


@pytest.mark.parametrize(
    ("fixture_name", "snapshot_name"),
    [
        pytest.param(name, snapshot, marks=REQUIRES_TORCH if (name, snapshot) == ("1-dutch", "predict") else ())
        for name in FIXTURE_NAMES
        for snapshot in read_manifest(name)["commands"]
    ],
)
def test_command_output_matches_the_snapshot(shared_projects, fixture_name, snapshot_name):
    assert_snapshot_matches(shared_projects[fixture_name], fixture_name, snapshot_name)


@pytest.mark.parametrize("fixture_name", ["1-english", pytest.param("1-dutch", marks=REQUIRES_TORCH)])
def test_identified_export_matches_the_snapshot(fixture_name, tmp_path):
    # `export` cleans stale records first, so it needs its own copy.
    copy_project(fixture_name, tmp_path).run("export", "--to", "csv", "--identified", tmp_path / "export")
    for name in "export/patients", "export/evidence":
        actual_rows = parse_csv((tmp_path / f"{name}.csv").read_text("utf-8-sig"))
        assert_rows_match(actual_rows, read_snapshot(fixture_name, name))


@pytest.mark.parametrize("fixture_name", FIXTURE_NAMES)
def test_ocr_rereads_no_page(fixture_name, tmp_path):
    study = copy_project(fixture_name, tmp_path)
    # With size and mtime unchanged, the overwritten content is noticed only if a page is read again.
    for path in study.root.glob("documents/*/*"):
        path.write_bytes(b"x" * path.stat().st_size)
    restore_source_mtimes(study, fixture_name)
    assert {row["stage"]: row["state"] for row in study.rows("status")}["read"] == "done"
    study.run("ocr", "--jobs", 1)
    assert_snapshot_matches(study, fixture_name, "show-raw")


@pytest.mark.parametrize(
    ("fixture_name", "replace_published_models"),
    [
        pytest.param("1-english", False, id="1-english"),
        pytest.param("1-dutch", True, id="1-dutch-default-model"),
        pytest.param("1-dutch", False, id="1-dutch", marks=pytest.mark.requires("gensim", "torch")),
    ],
)
def test_user_data_survives_recleaning_and_retraining(fixture_name, replace_published_models, tmp_path):
    study, manifest = copy_project(fixture_name, tmp_path), read_manifest(fixture_name)
    # New mtimes make `run` list the sources again. They still contain the forgotten record.
    for path in list_source_files(study):
        path.touch()
    # A new mask makes every record stale and shifts the marked passage; a new alias makes every model stale.
    study.run("mask", "always", manifest["word_before_mark"])
    study.run("aliases", "add", manifest["added_alias"][0], "wambly")
    expected_models = read_snapshot(fixture_name, "models")
    if replace_published_models:
        study.run("clean", "--jobs", 1)
        study.run("train", "--model", "default", "--seed", 1, "--jobs", 1)
        expected_models = [row | {"model": "default"} for row in expected_models]
    study.run("run", "--jobs", 1)

    models = run_snapshot_command(study, fixture_name, "models")
    model_columns = "category", "label", "model", "positives", "labelled", "seed"
    assert select_columns(models, *model_columns) == select_columns(expected_models, *model_columns)
    assert {row["state"] for row in models} == {"current"}
    for snapshot_name in "labels", "show-raw", "reidentify":
        assert_snapshot_matches(study, fixture_name, snapshot_name)

    predictions = run_snapshot_command(study, fixture_name, "predict")
    actual_answers, expected_answers = (
        select_columns(
            [row for row in rows if row["source"] in ("label", "review")], "record_id", "label", "positive", "source"
        )
        for rows in (predictions, read_snapshot(fixture_name, "predict"))
    )
    assert actual_answers == expected_answers
    assert (manifest["marked_passage"], "review") in select_columns(predictions, "match", "source")

    expected_masks = [*read_snapshot(fixture_name, "masks"), {"list": "always", "term": manifest["word_before_mark"]}]
    assert_rows_match(run_snapshot_command(study, fixture_name, "masks"), expected_masks)
    clean_text = "\n".join(row["text"] for row in run_snapshot_command(study, fixture_name, "show-clean"))
    assert manifest["never_masked"] in clean_text
    for masked_text in manifest["always_masked"], manifest["word_before_mark"], *manifest["roster_name"].split():
        assert masked_text not in clean_text

    assert (manifest["added_alias"][1],) in select_columns(
        run_snapshot_command(study, fixture_name, "aliases-added"), "alias"
    )
    assert (manifest["removed_alias"][1],) not in select_columns(
        run_snapshot_command(study, fixture_name, "aliases-removed"), "alias"
    )

    assert manifest["forgotten_record"] not in {row["record_id"] for row in predictions}
    for path in set(filter(Path.is_file, study.root.rglob("*"))) - set(list_source_files(study)):
        assert manifest["forgotten_name"].encode() not in path.read_bytes(), path
