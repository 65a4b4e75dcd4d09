"""Supplement import, with fictional notes in the MIMIC formats."""

import csv
import gzip
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from studies import Study
from synthetic_notes import build_label_rows, generate_notes

from clinie.common.errors import InputError
from clinie.common.progress import ignore_progress
from clinie.labels.label import LabelKey
from clinie.labels.project_labels import load_project_labels
from clinie.learning.corpus import Corpus, resolve_label_term
from clinie.learning.methods import Plan, load_method
from clinie.learning.published.features import FeatureSpec, PassageVectorizer
from clinie.learning.published.options import PublishedOptions
from clinie.learning.published.supplement import SupplementCorpus
from clinie.learning.published.training_sets import EXTERNAL_RECORD, TrainingSetBuilder
from clinie.learning.supplement_import import add_supplement
from clinie.search.session import open_search_session
from clinie.storage.project import Project

NOTES, TARGETS = generate_notes(30)
MIMIC_III = "ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,STORETIME,CATEGORY,DESCRIPTION,CGID,ISERROR,TEXT"
MIMIC_IV = "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text"


@pytest.fixture(scope="module")
def template_study(tmp_path_factory):
    study = Study.create(tmp_path_factory.mktemp("supplement") / "study").load(NOTES)
    study.run("labels", "import", study.write_table("labels.csv", build_label_rows(TARGETS, TARGETS)))
    return study


@pytest.fixture
def study(template_study, tmp_path):
    return Study(shutil.copytree(template_study.root, tmp_path / "study"))


@contextmanager
def open_corpus(study, *sources):
    with closing(Project(study.root)) as project:
        for source in sources:
            add_supplement(project, source)
        with open_search_session(project) as searcher:
            yield Corpus(project, searcher)


def find_supplement_sentences(corpus, name):
    term = resolve_label_term(corpus.searcher, LabelKey("", name))
    return {text for (text,) in SupplementCorpus.from_corpus(corpus).find_examples(term, 100, 0, with_neighbours=False)}


def write_gzipped_csv(path, header, rows):
    with gzip.open(path, "wt", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def test_only_affirmed_mimic_mentions_are_positives(study, tmp_path):
    notes = [
        ("", "Admission Date:  [**2151-7-16**]\n\nDr. [**Last Name (STitle) 12**] saw a tremor on [**7-18**]."),
        ("", "Denies tremor."),
        ("", "FAMILY HISTORY:\nTremor."),
        ("", "Seen at [**Tremor Hospital 3**]."),
        ("1", "Tremor, in the wrong chart."),
    ]
    mimic_iii_path = write_gzipped_csv(
        tmp_path / "NOTEEVENTS.csv.gz",
        MIMIC_III,
        [(n, 7, 9, "2151-08-04", "", "", "Nursing", "Report", "", *note) for n, note in enumerate(notes)],
    )
    mimic_iv_path = write_gzipped_csv(
        tmp_path / "discharge.csv.gz", MIMIC_IV, [("1-DS-2", 1, 2, "DS", 2, "", "", "Ms. ___ has tremors.")]
    )
    with open_corpus(study, mimic_iii_path, mimic_iv_path) as corpus:
        assert find_supplement_sentences(corpus, "tremor") == {
            "Dr. [NAME-0] saw a tremor on [ID-0].",
            "Ms. [NAME-0] has tremors.",
        }
    study.run("supplement", "add", mimic_iii_path)
    study.run("supplement", "remove", "discharge.csv.gz")
    assert [(row["name"], row["notes"]) for row in study.rows("supplement", "list")] == [("NOTEEVENTS.csv.gz", 4)]


@pytest.mark.requires("gensim", "imblearn")
def test_supplement_balances_classes_and_stays_private(study):
    supplement_path = study.write_table(
        "outside.csv", [["text"], *([f"Quillfeather Smith has a tremor, day {n}."] for n in range(99))]
    )
    with open_corpus(study, supplement_path) as corpus:
        labels = load_project_labels(corpus.project, corpus.searcher.catalog)
        fitted = load_method("lr").fit(
            corpus, labels, [], Plan("lr", options={"supplement": "random"}), ignore_progress
        )
    (tremor,) = (label for label in labels if label.key.name == "tremor")
    assert fitted.supplemented[tremor.key] == len(NOTES) - 2 * len(tremor.positives)
    assert "supplement notes" in fitted.basis[tremor.key]
    assert "template sentences" in fitted.basis["condition", "asthma"]
    study.run("train", "--preset", "published")
    predictions = study.rows("predict", "--all")
    assert {row["record_id"] for row in predictions} == set(NOTES)
    assert "Quillfeather" not in str(predictions)
    matching_directories = {
        path.relative_to(study.root).parts[0]
        for path in study.root.rglob("*.*")
        if b"quillfeather" in path.read_bytes().lower() or b'"smith"' in path.read_bytes()
    }
    assert matching_directories == {"private"}
    study.run("supplement", "add", study.write_table("more.csv", [["text"], ["Known asthma."]]))
    assert "the supplement changed" in study.run("predict").stderr
    study.run("run")
    assert "stale" not in study.run("predict").stderr


def test_nearest_strategy_selects_notes_similar_to_positives(study):
    similar_note = "Has a fine tremor. Attended on time and was well groomed."
    dissimilar_note = "Tremor lithium lithium lithium."
    with open_corpus(
        study, study.write_table("outside.csv", [["text"], *[[similar_note], [dissimilar_note]] * 30])
    ) as corpus:
        (label,) = (
            candidate
            for candidate in load_project_labels(corpus.project, corpus.searcher.catalog)
            if candidate.key.name == "tremor"
        )
        study_codes, view, selected = corpus.sort_study_codes(label.labelled), FeatureSpec(("tfidf",)), {}
        for strategy in "random", "nearest":
            options = PublishedOptions(supplement=strategy)
            builder = TrainingSetBuilder(
                corpus,
                study_codes,
                PassageVectorizer.fit(corpus, study_codes, [], [view], options, 0),
                view,
                options,
                0,
            )
            training_set = builder.build(label)
            selected[strategy] = {
                " ".join(builder.passages[row].sentences)
                for row in training_set.rows[training_set.records == EXTERNAL_RECORD]
            }
    assert selected == {"random": {similar_note, dissimilar_note}, "nearest": {similar_note}}


def test_supplement_accepts_other_project_and_rejects_same_project(study, template_study, tmp_path):
    other = Study.create(tmp_path / "other").load({"X1": "Has gout.", "X2": "No gout."})
    shutil.rmtree(other.root / "private")
    with open_corpus(study, other.root) as corpus:
        assert find_supplement_sentences(corpus, "gout") == {"Has gout."}
        with pytest.raises(InputError, match="this project's records"):
            add_supplement(corpus.project, template_study.root)


def test_supplement_excludes_notes_already_in_study(study):
    study.run("supplement", "add", study.write_table("mixed.csv", [["text"], *zip(NOTES.values()), ["Has gout."]]))
    assert [row["notes"] for row in study.rows("supplement", "list")] == [1]


def test_invalid_file_keeps_existing_supplement(study, tmp_path):
    path = write_gzipped_csv(tmp_path / "notes.csv.gz", "text", [[f"Has gout {n}."] for n in range(5000)])
    study.run("supplement", "add", path)
    path.write_bytes(path.read_bytes()[:-500])
    assert "truncated" in study.run("supplement", "add", path, status=2).stderr
    assert (
        "no text"
        in study.run("supplement", "add", study.write_table("empty.csv", [["id", "text"], [1, ""]]), status=2).stderr
    )
    assert [row["notes"] for row in study.rows("supplement", "list")] == [5000]


def test_source_indexed_by_another_version_is_reindexed(study):
    notes = study.write_table("outside.csv", [["text"], *([f"Has a tremor on day {day}."] for day in range(40))])
    study.run("supplement", "add", notes)
    notes.unlink()
    (path,) = (study.root / "private").rglob("outside.csv.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript("UPDATE source SET stems = 1; INSERT INTO stems (stems) VALUES ('delete-all')")
    study.run("train", "--model", "lr", "--supplement", "random", "--label", "tremor")
    assert "supplement notes" in str(study.rows("models", "list"))
