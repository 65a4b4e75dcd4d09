"""The Python API for notebooks and scripts. Each method runs the same code as its command, and prints nothing."""

import datetime
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, Self

from clinie.common.errors import ClinieError, InputError
from clinie.exports.exporter import export_results
from clinie.labels.project_labels import LabelImportReport, import_labels
from clinie.languages import Language
from clinie.learning.corpus import Corpus
from clinie.learning.methods import DEFAULT_MODEL, Plan
from clinie.learning.training import TrainingReport, train_labels
from clinie.pipeline.initialization import create_project
from clinie.pipeline.page_rows import iter_page_rows
from clinie.pipeline.project_context import open_project
from clinie.pipeline.runner import StageReport, run_stages
from clinie.pipeline.status import ProjectStatus, get_project_status
from clinie.query.predictor import LabelPredictor, PredictRow
from clinie.query.runner import QueryOptions, QueryRow, QueryRunner
from clinie.reading.table_import import TableImportOptions, TableImportReport, import_table
from clinie.search.query_parser import parse_query
from clinie.search.session import check_unread_files, open_search_session
from clinie.storage.project import Project

__all__ = ["ClinieError", "InputError", "PredictRow", "QueryRow", "Study"]


class Study:
    """A project directory. Nothing stays open between calls, so commands can run concurrently."""

    def __init__(self, folder: str | Path | None = None, *, jobs: int | None = None) -> None:
        with open_project(None if folder is None else Path(folder)) as project:
            self.folder, self._jobs = project.root, jobs

    @classmethod
    def create(cls, folder: str | Path, language: Language = "en") -> Self:
        with closing(create_project(Path(folder), language)) as project:
            return cls(project.root)

    def import_notes(self, file: str | Path) -> TableImportReport:
        """Import a table with `record_id` and `text` columns. Call `run` next."""
        with open_project(self.folder) as project:
            return import_table(project, Path(file), TableImportOptions())

    def import_labels(self, file: str | Path, *, replace: bool = False) -> LabelImportReport:
        with open_project(self.folder) as project:
            return import_labels(project, Path(file), replace=replace)

    def run(self) -> list[StageReport]:
        """Run every stale stage: read, clean and train."""
        with open_project(self.folder) as project:
            return list(run_stages(project, self._jobs))

    def status(self) -> ProjectStatus:
        """Return the stale stages and the unreadable pages, which no answer takes into account."""
        with open_project(self.folder) as project:
            return get_project_status(project)

    def train(
        self, *labels: str, model: str = DEFAULT_MODEL, recall: float | None = None, seed: int = 0
    ) -> TrainingReport:
        """Train `labels`, or all labels if none are given."""
        with open_project(self.folder) as project:
            return train_labels(project, labels, Plan(model, seed, recall), self._jobs)

    def predict(self, *labels: str, negatives: bool = False) -> list[PredictRow]:
        """Return a row for each positive record and trained label."""
        with open_project(self.folder) as project, open_search_session(project) as searcher:
            _warn_about_unread_files(project)
            return list(LabelPredictor(Corpus(project, searcher, self._jobs), labels).iter_rows(negatives=negatives))

    def query(
        self,
        *terms: str,
        negatives: bool = False,
        every: bool = False,
        after: str | None = None,
        within: int | None = None,
        since: datetime.date | str | None = None,
        until: datetime.date | str | None = None,
        records: Sequence[str] = (),
        source: Literal["text"] | None = None,
    ) -> list[QueryRow]:
        """Return a row for each positive record and term or expression, such as `SSRI AND nausea NOT bupropion`."""
        questions = [parse_query(term) for term in terms]
        record_ids = [records] if isinstance(records, str) else list(map(str, records))
        options = QueryOptions(
            record_ids,
            _parse_date(since),
            _parse_date(until),
            after,
            within,
            negatives,
            every,
            source=source,
            jobs=self._jobs,
        )
        with open_project(self.folder) as project, open_search_session(project) as searcher:
            _warn_about_unread_files(project)
            runner = QueryRunner(project, searcher, options)
            return list(runner.iter_rows(runner.run_queries(questions)))

    def export(
        self, to: str, path: str | Path, *labels: str, identified: bool = False, overwrite: bool = False
    ) -> list[str]:
        """Export `labels` (default: all) in format `to`, and return the command's messages."""
        with open_project(self.folder) as project:
            return export_results(
                project, to, Path(path), labels, identified=identified, overwrite=overwrite, jobs=self._jobs
            )

    def pages(self, record: str | None = None) -> list[dict[str, object]]:
        """Return the de-identified text of each page."""
        with open_project(self.folder) as project:
            return list(iter_page_rows(project, record, raw=False))


def _parse_date(value: datetime.date | str | None) -> datetime.date | None:
    try:
        return None if value is None else datetime.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise InputError(f'"{value}" is not a date. Write it as YYYY-MM-DD.') from None


def _warn_about_unread_files(project: Project) -> None:
    if unread_files := check_unread_files(project):
        warnings.warn(unread_files.warning, stacklevel=3)
