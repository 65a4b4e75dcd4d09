import gzip

import pytest
from vocabulary_samples import VOCABULARY_FILES

from clinie.common.errors import InputError
from clinie.terminology.importers import read_vocabulary


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).write_text(text, "utf-8")


@pytest.mark.parametrize("name", VOCABULARY_FILES)
def test_each_format_yields_concept_and_only_its_aliases(tmp_path, name):
    write_files(tmp_path, VOCABULARY_FILES[name])
    rows = list(read_vocabulary(tmp_path / name, "en"))
    assert [(row.concept, row.aliases) for row in rows] == [("fictazine", ["fictazina", "zentrelix"])]


def test_gzipped_vocabulary_is_read(tmp_path):
    (tmp_path / "site.obo.gz").write_bytes(gzip.compress(VOCABULARY_FILES["site.obo"]["site.obo"].encode()))
    assert [row.concept for row in read_vocabulary(tmp_path / "site.obo.gz", "en")] == ["fictazine"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("MRCONSO.RRF", "C1|ENG|\n", "needs MRSTY.RRF"),
        ("drugs.xml", "<drugbank><drug>", "damaged"),
        ("drugs.xml", "<html/>", "not DrugBank"),
        ("ours.csv", "concept,alias,weight\na,b,7\n", "row 2"),
    ],
)
def test_invalid_vocabulary_raises_input_error_with_cause(tmp_path, name, text, message):
    write_files(tmp_path, {name: text})
    with pytest.raises(InputError, match=message):
        list(read_vocabulary(tmp_path / name, "en"))


def test_imported_vocabulary_is_queryable_and_removable(study, tmp_path):
    study.load({"A": "No side effects from zentrelix."})
    write_files(tmp_path, VOCABULARY_FILES["drugbank vocabulary.csv"])
    study.run("lexicon", "import", tmp_path / "drugbank vocabulary.csv")
    assert [row["alias_source"] for row in study.rows("query", "fictazine")] == ["drugbank vocabulary"]
    study.run("lexicon", "remove", "drugbank vocabulary")
    assert study.rows("query", "fictazine") == []
