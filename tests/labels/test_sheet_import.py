from collections import Counter
from contextlib import closing

import pytest
from studies import Study

from clinie.labels.merging import find_merges
from clinie.storage.project import Project
from clinie.terminology.catalog import ConceptCatalog

NOTES = {
    "007": "Takes lithium. Has a tremor.",
    "012": "Denies tremor. Has nausea.",
    "P-3": "Has a tremor.",
    "123456789012": "Feels well.",
}
EXPECTED_COUNTS = {"tremor": (2, 1), "lithium": (1, 2)}


@pytest.fixture(scope="module")
def loaded_study(tmp_path_factory):
    return Study.create(tmp_path_factory.mktemp("labels") / "study").load(NOTES)


def import_sheet(study, text, *options, name="sheet.csv", status=0):
    path = study.root.parent / name
    path.write_text(text, "utf-8")
    return study.run("labels", "import", path, *options, status=status)


def get_label_counts(study):
    return {row["label"]: (row["positives"], row["negatives"]) for row in study.rows("labels", "list")}


@pytest.mark.parametrize(
    "sheet",
    [
        "record_id,category,label\n007,event,tremor\n007,medication,lithium\n012,,\nP-3,event,tremor\n",
        "Labels, March\n\nPatient ID;Label\n7;tremor\n7.0;lithium\n12;none\n\np-3;tremor\n",
        'id,labels\n007,"tremor, lithium"\n012,\nP-3,tremor\n',
        "id,labels\n007,tremor; lithium\n012,\nP-3,tremor\n",
        "id,label\n007,tremor\n,lithium\n,tremor\n012,\nP-3,tremor\n",
        "id;tremor;lithium\n007;1,00;1E+00\n012;0.0;0\nP-3;１;0\n",
        "id,tremor,lithium\n007,1,1\n012,0,0\nP-3,1,0\n",
        "id,Name,Done,tremor,lithium\n007,Ann Doe,y,x,X\n012,Bo Roe,y,,\nP-3,Cy Poe,y,x,\n",
        "id\tevent: tremor\tmedication: lithium\n007\tYes\tTRUE\n012\tno\tFALSE\nP-3\tY\tN\n",
        'id,Side effects,Medications\n007,tremor,lithium\n012,none,\nP-3,tremor,"-"\n',
        "id,label,label 2\n007,tremor,lithium\n012,,\nP-3,tremor,\n",
        "id,type,label\n007,Side effect,tremor\n007,drug,lithium\n012,,\nP-3,side-effects,tremor\n",
        "id,label\n007,tremor; lithium\n012,NA\nP-3,tremor\n123456789012,?\n",
        "id,Reviewed,tremor,lithium\n007,y,x,x\n012,y,,\nP-3,y,x,\n123456789012,,,\n",
        "id,label,present\n007,tremor,1\n007,lithium,yes\n012,tremor,0\nP-3,tremor,1\n",
    ],
)
def test_sheet_layouts_import_same_labels(loaded_study, sheet):
    import_sheet(loaded_study, sheet, "--replace")
    assert get_label_counts(loaded_study) == EXPECTED_COUNTS
    assert "Doe" not in (loaded_study.root / "labels" / "labels.json").read_text()


def test_long_sheet_reports_ignored_columns(loaded_study):
    assert (
        "the columns Comment" in import_sheet(loaded_study, "id,label,Comment\n007,tremor,mild\n", "--replace").stderr
    )


def test_blank_cell_is_missing_when_column_has_explicit_negatives(loaded_study):
    import_sheet(loaded_study, "id,tremor\n007,1\n012,0\nP-3,\n1.23457E+11,?\n", "--replace")
    assert get_label_counts(loaded_study) == {"tremor": (1, 1)}


def test_comma_inside_label_name_is_kept(loaded_study):
    import_sheet(
        loaded_study, 'id,label\n007,"taste, metallic"\n012,"hallucinations, visual"\nP-3,tremor\n', "--replace"
    )
    assert set(get_label_counts(loaded_study)) == {"taste, metallic", "hallucinations, visual", "tremor"}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("id,label\n007,nausea\nP-33,nausea\nQ,x\n", 'row 3: no record "P-33". Did you mean "P-3"? Also unknown: Q.'),
        ("id,nausea\n007,1\n012,0\nP-3,perhaps\n", 'row 4: "perhaps" is neither yes nor no'),
        ("id,label\n007,nausea\n,rash\n", "row 3: the record id is empty"),
        ("id,label\n", "no rows"),
        ("id,label\n007,1\n012,0\n", 'the column "label" has yes/no values instead of label names'),
        ("id,label,Result\n007,rash,yes\n012,rash,no\n", 'the column "Result" has negative values'),
        ("id,rash,Findings\n007,1,on the arms\n012,0,\n", 'the column "rash" has negative values'),
        ("id,comment\n007,fine\n", "no labels"),
    ],
)
def test_invalid_sheet_imports_nothing(loaded_study, sheet, message):
    import_sheet(loaded_study, "id,tremor\n007,1\n", "--replace")
    assert message in import_sheet(loaded_study, sheet, name="bad.csv", status=2).stderr
    assert get_label_counts(loaded_study) == {"tremor": (1, 0)}


def test_new_sheet_adds_labels_and_reimported_sheet_replaces_them(loaded_study):
    import_sheet(loaded_study, "id,label\n007,tremor\n012,tremor\n012,rash\n", "--replace")
    import_sheet(loaded_study, "id,label\n007,tremor\n012,tremor\n")
    assert get_label_counts(loaded_study) == {"tremor": (2, 0)}
    import_sheet(loaded_study, "id,tremor\n012,0\nP-3,1\n", name="second.csv")
    assert get_label_counts(loaded_study) == {"tremor": (2, 1)}


def test_merge_is_reported_and_reversible(loaded_study):
    completed = import_sheet(loaded_study, "id,label\n007,Zoloft\n012,sertraline\nP-3,sertraline\n", "--replace")
    assert "Merged into sertraline: Zoloft" in completed.stderr
    assert get_label_counts(loaded_study) == {"sertraline": (3, 0)}
    loaded_study.run("labels", "unmerge", "Zoloft")
    assert get_label_counts(loaded_study) == {"sertraline": (2, 1), "Zoloft": (1, 2)}


def test_check_lists_each_conflict_type(loaded_study):
    import_sheet(loaded_study, "id,label\n007,tremor\n012,tremor\nP-3,lithium\n", "--replace")
    assert {(row["record_id"], row["label"], row["problem"]) for row in loaded_study.rows("labels", "check")} == {
        ("012", "tremor", "contradicted"),
        ("P-3", "tremor", "unlabelled"),
        ("P-3", "lithium", "unsupported"),
        ("007", "lithium", "unlabelled"),
    }


@pytest.fixture(scope="module")
def label_merger(loaded_study):
    with closing(Project(loaded_study.root)) as project, closing(ConceptCatalog(project)) as catalog:
        yield lambda names: {
            canonical_key[1] for canonical_key in find_merges(Counter(("", n) for n in names), catalog, set()).values()
        }


@pytest.mark.parametrize(
    "names",
    [
        ["weight gain", "weight gain", "Weight Gain", "weight-gain", "weightgain"],
        ["diarrhea", "diarrhea", "diarrhoea", "diarhea"],
        ["headache", "headaches"],
        ["quetiapine", "Seroquel", "Apo-Quetiapine", "quetiapine 25 mg", "quetiapene"],
        ["Fictavesse", "Fictavesse", "Fictavese", "Fictavess", "fictavesse"],
    ],
)
def test_variants_merge_into_most_frequent_or_canonical_name(label_merger, names):
    assert label_merger(names) == {names[0]}


@pytest.mark.parametrize(
    "names",
    [
        ["citalopram", "escitalopram"],
        ["clonazepam", "lorazepam", "clozapine", "olanzapine"],
        ["Celexa", "Celebrex"],
        ["acetaminophen", "Tylenol 3"],
        ["Senokot", "Senokot-S"],
        ["Diovan", "Co-Diovan"],
        ["Subutex", "Suboxone"],
        ["prednisone", "prednisolone"],
        ["metoprolol succinate", "metoprolol tartrate"],
        ["fictapamine", "fictanopamine"],
        ["hypotension", "hypertension"],
        ["hypofictemia", "hyperfictemia"],
        ["dysphagia", "dysphasia"],
        ["type 1 diabetes", "type 2 diabetes"],
        ["vitamin B1", "vitamin B12"],
        ["hepatitis B", "hepatitis C"],
        ["ER+", "ER-"],
        ["sedation", "drowsiness"],
        ["SSRI", "sertraline"],
    ],
    ids=" / ".join,
)
def test_distinct_concepts_are_not_merged(label_merger, names):
    assert label_merger([names[0], *names]) == set(names)


def test_question_mark_is_missing_only_for_its_category(loaded_study):
    import_sheet(
        loaded_study, "id,Side effects,Medications\n007,tremor,lithium\n012,none,?\nP-3,tremor,none\n", "--replace"
    )
    assert get_label_counts(loaded_study) == {"tremor": (2, 1), "lithium": (1, 1)}


def test_zero_padded_id_matches_unpadded_record(study):
    import_sheet(study.load({"7": "Has a tremor.", "12": "Feels well."}), "id,tremor\n007,1\n012,0\n")
    assert get_label_counts(study) == {"tremor": (1, 1)}
