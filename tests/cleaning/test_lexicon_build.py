import gzip

import pytest

from clinie.cleaning.spelling import word_counts
from clinie.common.errors import InputError

PUBMED = """<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD PubMedArticle//EN" "pubmed.dtd">
<PubmedArticleSet><PubmedArticle><MedlineCitation><Article>
<ArticleTitle>Zolbrafen <i>trial</i></ArticleTitle>
<Abstract><AbstractText Label="AIM">zolbrafen &amp; Ménière, 12</AbstractText></Abstract>
<AuthorList><Author><LastName>Abara</LastName></Author></AuthorList>
</Article></MedlineCitation></PubmedArticle></PubmedArticleSet>"""
CONTENT_BY_FILE_NAME = {
    "pubmed.xml": PUBMED,
    "export.txt": "PMID- 1\nTI  - Zolbrafen trial\nAB  - zolbrafen,\n      Ménière 12\nFAU - Abara,\n      Ann\n",
    "counts.tsv": "Zolbrafen\t1\nzolbrafen\t1\ntrial\t1\nMénière\t1\n12\t5\n",
    "counts.csv": 'word;count\r\n"zolbrafen";2\r\ntrial;1\r\nMénière;1\r\n',
    "uniq.txt": "      2 zolbrafen\n      1 trial\n      1 Ménière\n",
    "plain.txt": "\ufeffZolbrafen trial: zolbrafen,\nMénière 12.",
}


@pytest.mark.parametrize("is_gzipped", [False, True], ids=["plain", "gzipped"])
@pytest.mark.parametrize("name", CONTENT_BY_FILE_NAME)
def test_all_input_formats_give_same_counts(tmp_path, name, is_gzipped):
    path, content = tmp_path / (name + ".gz" * is_gzipped), CONTENT_BY_FILE_NAME[name].encode()
    path.write_bytes(gzip.compress(content) if is_gzipped else content)
    assert word_counts.count_file_words((path, None)) == {"zolbrafen": 2, "trial": 1, "meniere": 1}


@pytest.mark.parametrize(
    "row", ['trial,"1,200"', "trial;1.200", "trial;1 200", "trial\t1.2E+03", "1200,trial", "7,trial,1200,checked"]
)
def test_spreadsheet_number_formats_are_parsed(tmp_path, row):
    (tmp_path / "counts.csv").write_text(f"word,count\n{row}\n")
    assert word_counts.count_file_words((tmp_path / "counts.csv", None)) == {"trial": 1200}


def test_long_line_is_chunked_on_word_boundaries(tmp_path):
    (tmp_path / "line.txt").write_text("zolbrafen trials " * 150_000)
    assert word_counts.count_file_words((tmp_path / "line.txt", None)) == {"zolbrafen": 150_000, "trials": 150_000}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.xml", PUBMED[:300].encode(), r"cut.xml, line \d+: the XML is truncated"),
        ("cut.xml.gz", gzip.compress(PUBMED.encode())[:-30], "truncated or corrupt"),
        ("latin.txt", "Ménière".encode("cp1252"), "not UTF-8"),
    ],
    ids=["xml", "gzip", "encoding"],
)
def test_invalid_file_raises_input_error_with_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        word_counts.count_file_words((tmp_path / name, None))


def test_built_lexicon_corrects_spelling_stays_private_and_keeps_names_masked(study, tmp_path):
    study.load({"A": "She takes zolbrafeu. Seen with Kowalczyk."})
    assert "zolbrafeu" in study.rows("show")[0]["text"]
    (corpus := tmp_path / "corpus").mkdir()
    (corpus / "one.txt").write_text("Kowalczyk gave zolbrafen. " * 20)
    (corpus / "two.xml").write_text(PUBMED, "utf-8")
    assert "3 words" in study.run("lexicon", "build", corpus).stderr
    assert "missing.txt" in study.run("lexicon", "build", corpus, "missing.txt", status=2).stderr
    study.run("clean")
    assert study.rows("show")[0]["text"] == "She takes zolbrafen. Seen with [NAME-1]."
    assert [path.parent.name for path in study.root.rglob("words.tsv")] == ["private"]
