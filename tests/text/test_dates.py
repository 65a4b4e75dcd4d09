import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import write_csv

from clinie.common.errors import InputError
from clinie.tables import open_table
from clinie.text.dates import iter_dated_rows, parse_date_candidates

UNAMBIGUOUS_FORMATS = (
    "%Y-%m-%d",
    "%Y/%m/%d %H:%M",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y%m%d",
    "%d %B %Y",
    "%b %d, %Y",
    "%A, %B %d, %Y",
    "%d%b%Y",
)


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)), st.sampled_from(UNAMBIGUOUS_FORMATS))
def test_unambiguous_format_has_one_candidate(date, date_format):
    assert parse_date_candidates(date.strftime(date_format)) == {None: date}


@pytest.mark.parametrize("text", ["4 maart 2024", "4 mrt. 2024", "4th of March 2024", "04-Mar-24", "45355"])
def test_month_names_and_serial_numbers_are_parsed(text):
    assert parse_date_candidates(text) == {None: datetime.date(2024, 3, 4)}


@given(st.text("0123456789-/. marT:'"))
def test_arbitrary_text_yields_only_plausible_years(text):
    assert all(1880 <= date.year <= 2300 for date in parse_date_candidates(text).values())


@pytest.fixture
def date_column_parser(tmp_path):
    def parse_date_column(*cells, order=None):
        path = write_csv(tmp_path / "dates.csv", [("id", "date"), *enumerate(cells)])
        with open_table(path, {"date": ()}) as table:
            return [date and str(date) for _, date in iter_dated_rows(table, "date", order)]

    return parse_date_column


def test_later_row_resolves_date_order(date_column_parser):
    assert date_column_parser("03/04/2024", "N/A", "31/01/2024") == ["2024-04-03", None, "2024-01-31"]
    assert date_column_parser("03/04/2024", "", "1/31/24") == ["2024-03-04", None, "2024-01-31"]
    assert date_column_parser("03/04/2024", order="mdy") == ["2024-03-04"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-01-01", "03/04/2024"], "row 3: .* day or the month first"),
        (["31/01/2024", "01/31/2024"], "row 3: .* does not match"),
        (["2024-02-30"], "row 2: .* is not a date"),
    ],
)
def test_ambiguous_or_invalid_date_is_rejected(date_column_parser, cells, message):
    with pytest.raises(InputError, match=message):
        date_column_parser(*cells)
