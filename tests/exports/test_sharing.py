from contextlib import closing

import pytest
from studies import Study

from clinie.exports.identifier_scan import find_identifiers
from clinie.storage.project import Project

NOTES = {
    "MRN-7001": "Dr. Ottoline Zybrowski saw Mrs. Rose on 4 March 2021. Call 416-555-0134. Reports sedation.",
    "MRN-7002": "Her weight rose. Seen in the lighthouse annex. Denies sedation.",
    "P-004": "This id is also an example in the settings file.",
}


@pytest.fixture(scope="module")
def loaded_study(tmp_path_factory):
    return Study.create(tmp_path_factory.mktemp("share") / "study").load(NOTES)


def test_shared_copy_has_no_identifiers_and_works_as_supplement(loaded_study, study, tmp_path):
    loaded_study.run("mask", "always", "lighthouse annex")
    (loaded_study.root / "labels/stray.txt").write_text("Zybrowski")
    loaded_study.run("share", output_directory := tmp_path / "copy")
    exported_text = "".join(path.read_text("utf-8") for path in output_directory.rglob("*") if path.is_file())
    assert not [word for word in ("Zybrowski", "MRN-7001", "0134", "lighthouse") if word in exported_text]
    assert len(Study(output_directory).rows("query", "sedation")) == 1
    study.run("supplement", "add", output_directory)
    assert study.rows("supplement", "list")[0]["notes"] == 3
    assert "not an empty directory" in loaded_study.run("share", output_directory, status=2).stderr
    assert "no known identifiers" in Study(output_directory).run("share", tmp_path / "again", status=2).stderr


def test_detected_identifier_aborts_share(study, tmp_path):
    study.load(NOTES).run("aliases", "add", "sedation", "Zybrowski sign")
    assert "aliases.tsv" in study.run("share", tmp_path / "copy", status=1).stderr
    assert not list(tmp_path.glob("*copy*"))
    study.run("share", tmp_path / "copy", "--allow", "zybrowski")


@pytest.mark.parametrize(
    ("name", "content", "is_leak"),
    [
        ("a.txt", "by ZYBRÓWSKI", True),
        ("a.jsonl", '{"text": "seen by\\nZybr\\u006fwski"}', True),
        ("a.csv", "x,(416) 555 0134", True),
        ("a.csv", "4165550134", True),
        ("a.txt", "on 4 march 2021", True),
        ("MRN_7002.txt", "", True),
        ("a.txt", "Her weight rose in March, to 134. [NAME-1]", False),
    ],
)
def test_identifier_scan_matches_formatting_variants(loaded_study, tmp_path, name, content, is_leak):
    (tmp_path / name).write_text(content, "utf-8")
    with closing(Project(loaded_study.root)) as project:
        assert bool(find_identifiers(project, tmp_path)) == is_leak
