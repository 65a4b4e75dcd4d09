import datetime

import pytest

from clinie.reading.options import ReadingOptions
from clinie.reading.page_dates import extract_page_date
from clinie.reading.settings import ReadingSettings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Date of service: March 4, 2024", "2024-03-04"),
        ("Date of birth: 1970-01-02\nDate: 2024-03-04", "2024-03-04"),
        ("Date of visit; 4 March 2024", "2024-03-04"),
        ("Lipid Clinic Date: 5 October 2016", "2016-10-05"),
        ("DERMATOLOGY CONSULT Date: 2019-09-17", "2019-09-17"),
        ("Onset Date: 2019-09-17", None),
        ("Birth date: 1970-01-02", None),
        ("Date of birth\n2 January 1970", None),
        ("4 March 2024\nDear colleague,", "2024-03-04"),
        ("She was admitted on 4 March 2019 after a fall.", None),
        ("Date: 2024-03-04\nWell.\nDate: 2024-05-06\nWorse.", "2024-05-06"),
        ("Date: 03/04/2024", "unclear"),
        ("DOB: 12/25/1970\nDate: 03/04/2024", "2024-03-04"),
        ("DOB: 25/12/1970\nDate: 03/04/2024", "2024-04-03"),
        ("Date: 02/30/2024", None),
    ],
)
def test_page_date_is_extracted(text, expected):
    actual = extract_page_date(text, ReadingOptions())
    assert (actual and str(actual)) == expected


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Datum: 03-04-2024", ReadingOptions("nl")),
        ("Utrecht, 3 april 2024", ReadingOptions("nl")),
        ("Date: 03/04/2024", ReadingOptions(settings=ReadingSettings(date_order="dmy"))),
    ],
)
def test_language_and_settings_resolve_date_order(text, options):
    assert extract_page_date(text, options) == datetime.date(2024, 4, 3)
