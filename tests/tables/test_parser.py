"""Each table variant yields the same rows as the canonical CSV, or an error that names the cause."""

import csv
import datetime
import gzip
import io
import json

import pytest
from document_factory import build_zip
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clinie.common.errors import InputError
from clinie.tables import RECORD_ID_NAMES, TEXT_NAMES, open_table

ROWS = [("007", 'Said "no", twice'), ("12", "Patiënt; moe")]
CANONICAL_CSV = 'record_id,text\n007,"Said ""no"", twice"\n12,Patiënt; moe\n'


@pytest.fixture
def table_reader(tmp_path):
    def read_rows(content, **options):
        path = tmp_path / "notes"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        columns = {"record_id": RECORD_ID_NAMES, "text": TEXT_NAMES}
        with open_table(path, columns, list(columns), **options) as table:
            return [(row["record_id"], row["text"]) for row in table]

    return read_rows


def build_workbook(*sheets, merged="", stray=""):
    def format_cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    sheet_indices, schemas = range(len(sheets)), "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    names = "".join(f'<sheet name="Sheet{n}" sheetId="{n + 1}" r:id="r{n}"/>' for n in sheet_indices)
    links = "".join(
        f'<Relationship Id="r{n}" Type="{schemas}/worksheet" Target="worksheets/{n}.xml"/>' for n in sheet_indices
    )
    main = f'<Relationship Id="r" Type="{schemas}/officeDocument" Target="xl/workbook.xml"/>'
    members = {
        "_rels/.rels": f"<Relationships>{main}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{schemas}"><sheets>{names}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
    }
    merges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
    for sheet_index, sheet in enumerate(sheets):
        body = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in sheet)
        body += stray and f'<row><c r="{stray}"><v>1</v></c></row>'
        members[f"xl/worksheets/{sheet_index}.xml"] = f"<worksheet><sheetData>{body}</sheetData>{merges}</worksheet>"
    return build_zip(members)


def build_parquet():
    import pyarrow.parquet

    content = io.BytesIO()
    columns = [[datetime.date.min, None], [1, 2], ["007", "12"], [text for _, text in ROWS]]
    pyarrow.parquet.write_table(pyarrow.table(columns, ["day", "day", "record_id", "text"]), content)
    return content.getvalue()


SHEET = [("record_id", "text"), ROWS[0], (12.0, ROWS[1][1])]
OBJECTS = [{"record_id": "007", "text": ROWS[0][1]}, {"text": ROWS[1][1], "record_id": 12}]
TABLE_VARIANTS = {
    "clean": CANONICAL_CSV,
    "from Windows": "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
    "with semicolons": 'record_id;text\n007;"Said ""no"", twice"\n12;"Patiënt; moe"',
    "with its separator declared": 'sep=^\nrecord_id^text\n007^Said "no", twice\n12^Patiënt; moe',
    "with tabs": 'record_id\ttext\n007\tSaid "no", twice\n12\tPatiënt; moe\n',
    "under a title": f"Export of notes,\n\n{CANONICAL_CSV},\n\n",
    "with other headings": CANONICAL_CSV.replace("record_id,text", " Patient ID ,NOTE-TEXT,,"),
    "joined from two": CANONICAL_CSV.replace("\n12", "\nrecord_id,text\n12"),
    "with guarded zeros": CANONICAL_CSV.replace("007", '="007"'),
    "with what cannot be seen": CANONICAL_CSV.replace("007", "007\u200b\0").replace("ë", "e\u0308"),
    "in a code fence": f"```csv\n{CANONICAL_CSV}```\n",
    "from a database client": f"{CANONICAL_CSV}\n(2 rows affected)\n",
    "JSON Lines under a comment": "// notes\n" + "\n".join(map(json.dumps, OBJECTS)),
    "gzipped": gzip.compress(CANONICAL_CSV.encode()),
    "JSON Lines": "\n".join(map(json.dumps, OBJECTS)),
    "a JSON array": json.dumps(OBJECTS, indent=1),
    "XLSX with a cover sheet": build_workbook([("About these notes",)], SHEET),
    "Parquet": build_parquet(),
    "gzipped Parquet": gzip.compress(build_parquet()),
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_all_variants_give_same_rows(table_reader, variant):
    assert table_reader(TABLE_VARIANTS[variant]) == ROWS


REJECTED_TABLES = {
    "is empty": "",
    'no column "text"': "record_id,txet\n1,a",
    "row 3: it has 3 cells": "record_id,text\n1,a\n2,b, c",
    "row 2: a quotation mark": 'record_id,text\n1,"open\n2,b',
    'two columns are called "text"': "record_id,text,text\n1,a,b",
    "is not UTF-8": CANONICAL_CSV.encode("cp1252"),
    "truncated or damaged": gzip.compress(CANONICAL_CSV.encode())[:-12],
    "row 2: this is not valid JSON": '{"record_id": 1, "text": "a"}\n{"record_id": ',
    "several sheets": build_workbook(SHEET, SHEET),
    "not a workbook": build_workbook(SHEET)[:100],
    "stray cell": build_workbook(SHEET, stray="XFD1048576"),
    "damaged Parquet": build_parquet()[:100],
}


@pytest.mark.parametrize("cause", REJECTED_TABLES)
def test_rejected_table_error_names_file_and_cause(table_reader, cause):
    with pytest.raises(InputError, match=f"notes.*{cause}"):
        table_reader(REJECTED_TABLES[cause])


def test_merged_cell_value_applies_to_each_row(table_reader):
    sheet = [("record_id", "text"), ("A", "One"), ("", "Two"), ("B", "Three")]
    assert table_reader(build_workbook(sheet, merged="A2:A3")) == [("A", "One"), ("A", "Two"), ("B", "Three")]


def test_named_columns_and_encoding(table_reader):
    content = CANONICAL_CSV.replace("record_id,text", "Nummer,Verhaal").encode("cp1252")
    assert table_reader(content, column_overrides={"record_id": "nummer", "text": "Verhaal"}, encoding="cp1252") == ROWS


allow_fixture_reuse = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
CELL = st.text("ab1é ,;|\t\n\"'", min_size=1).map(str.strip).filter(bool)


@allow_fixture_reuse
@given(st.lists(st.tuples(CELL, CELL), max_size=8), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]))
def test_csv_writer_output_round_trips(table_reader, table, separator, line_terminator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_terminator).writerows([("record_id", "text"), *table])
    assert table_reader(text.getvalue()) == table


@allow_fixture_reuse
@given(st.sampled_from(sorted(TABLE_VARIANTS)), st.floats(0, 1), st.binary(max_size=6))
def test_corrupt_table_yields_rows_or_input_error(table_reader, variant, fraction, random_bytes):
    content = TABLE_VARIANTS[variant].encode() if isinstance(TABLE_VARIANTS[variant], str) else TABLE_VARIANTS[variant]
    offset = int(fraction * len(content))
    try:
        assert len(table_reader(content[:offset] + random_bytes + content[offset + len(random_bytes) :])) <= len(
            ROWS
        ) + 1 + len(random_bytes)
    except InputError as error:
        assert "notes" in str(error)


@pytest.mark.parametrize(
    ("number", "number_format", "expected"),
    [
        (7, "000", "007"),
        (12345, "000", "12345"),
        (7, "00000;@", "00007"),
        (7, '"P-"000', "P-007"),
        (1234, r"\S00\-000", "S01-234"),
        (1234567, "00-000", "1234-567"),
        (7, "0.00", "7"),
        (7.5, "000", "7.5"),
    ],
)
def test_numeric_id_uses_cell_number_format(table_reader, number, number_format, expected):
    from xlsxwriter import Workbook

    with Workbook(content := io.BytesIO()) as workbook:
        workbook.add_worksheet("Empty")
        sheet = workbook.add_worksheet()
        sheet.write_row("B3", ["record_id", "text"])
        sheet.merge_range("B4:B5", number, workbook.add_format({"num_format": number_format}))
        sheet.write_column("C4", ["One", "Two", "Three"])
        sheet.write("B6", 8)
    assert table_reader(content.getvalue()) == [(expected, "One"), (expected, "Two"), ("8", "Three")]
