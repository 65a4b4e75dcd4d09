"""Run each line of the case files through cleaning, indexing and querying, as a separate record."""

import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest
from studies import Study

from clinie.query.runner import QueryOptions, QueryRunner
from clinie.search.query_parser import parse_query
from clinie.search.session import open_search_session
from clinie.storage.project import Project


class AssertionCase(NamedTuple):
    language: str
    record_id: str
    expected: str
    term: str
    text: str


def read_cases(language):
    expected = ""
    for line_number, line in enumerate(
        (Path(__file__).parent / f"cases_{language}.txt").read_text("utf-8").splitlines(), 1
    ):
        if heading := re.fullmatch(r"\[([a-z-]+)\]", line):
            expected = heading[1]
        elif line and not line.startswith("#"):
            term, _, text = line.replace(r"\n", "\n").replace(r"\t", "\t").rpartition(" :: ")
            term = term or re.search("{(.*)}", text)[1]
            yield AssertionCase(language, f"line{line_number}", expected, term, re.sub("[{}]", "", text))


CASES = [*read_cases("en"), *read_cases("nl")]


@pytest.fixture(scope="module")
def result_rows(tmp_path_factory):
    rows_by_case = {}
    for language in "en", "nl":
        cases = [case for case in CASES if case.language == language]
        study = Study.create(tmp_path_factory.mktemp(language) / "study", language)
        study.load({case.record_id: case.text for case in cases})
        with closing(Project(study.root)) as project, open_search_session(project) as searcher:
            query = QueryRunner(project, searcher, QueryOptions(negatives=True))
            for term in {case.term for case in cases}:
                (result,) = query.run_queries([parse_query(term)])
                for answer in result.answers:
                    row = next(query.iter_answer_rows(result, answer))
                    rows_by_case[language, row["record_id"], term] = row
    return rows_by_case


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.language}-{case.record_id}")
def test_assertion_status_matches_case(result_rows, case):
    row = result_rows.get((case.language, case.record_id, case.term), {"status": "absent", "positive": 0, "cue": ""})
    message = f"{case.expected}: {case.term} in {case.text!r} is {row['status']} ({row['cue']})"
    assert row["positive"] == (case.expected in ("positive", "past")), message
    assert case.expected in ("positive", "negative", row["status"]), message
