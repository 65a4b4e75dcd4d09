"""End-to-end tests of `clinie import`."""

HEADER = "record_id", "text"


def get_note_rows(study, *columns):
    return [tuple(row[column] for column in columns or HEADER) for row in study.rows("show", "--stage", "ocr")]


def test_import_with_named_columns_dates_and_pages(study):
    rows = [("Who", "Story", "When", "Key"), ("007", "One", "03/04/2024", "n1"), ("007", "Two", "03/04/2024", "n1")]
    options = "--record-column", "who", "--text-column", "Story", "--date-column", "When", "--document-column", "Key"
    path = study.write_table("notes.csv", rows)
    assert "--date-order" in study.run("import", path, *options, status=2).stderr
    study.run("import", path, *options, "--date-order", "dmy")
    assert get_note_rows(study, "record_id", "document", "page", "date", "text") == [
        ("007", "n1", 1, "2024-04-03", "One"),
        ("007", "n1", 2, "2024-04-03", "Two"),
    ]


def test_reimport_replaces_only_notes_from_same_file(study):
    study.run("import", study.write_table("other.csv", [HEADER, ("C", "Other")]))
    study.run("import", study.write_table("notes.csv", [HEADER, ("A", "Kept"), ("B", "Dropped")]))
    stderr = study.run(
        "import", study.write_table("notes.csv", [HEADER, ("A", "Kept"), ("A", "Kept"), ("A", "New")])
    ).stderr
    assert "1 new, 1 duplicate left out, 1 earlier note removed" in stderr
    assert get_note_rows(study) == [("A", "Kept"), ("A", "New"), ("C", "Other")]


def test_invalid_row_leaves_project_unchanged(study):
    study.run("import", study.write_table("notes.csv", [HEADER, ("A", "Before")]))
    [line] = study.run(
        "import", study.write_table("notes.csv", [HEADER, ("A", "After"), ("", "Lost")]), status=2
    ).stderr.splitlines()
    assert "notes.csv, row 3: it has no record id" in line
    assert get_note_rows(study) == [("A", "Before")]


def test_unquoted_line_break_is_rejected(study, tmp_path):
    (tmp_path / "notes.csv").write_text("record_id,text\nA,Sleeps well\nbut takes lithium\n")
    assert "row 3: it has only one cell" in study.run("import", tmp_path / "notes.csv", status=2).stderr
