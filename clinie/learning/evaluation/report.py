"""Rendering of a report as one self-contained HTML file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment

from clinie import __version__
from clinie.learning.evaluation.metrics import MetricEstimate
from clinie.learning.evaluation.plots import ReportPlot
from clinie.storage.atomic import write_atomically


class ReportTable(NamedTuple):
    title: str
    note: str
    header: Sequence[str]
    rows: Iterable[Sequence[object]]
    is_collapsed: bool = False


def write_report(
    path: Path, title: str, notes: Sequence[str], tables: Sequence[ReportTable], plots: Sequence[ReportPlot]
) -> None:
    """Write the report to `path` in this order: first table, plots, remaining tables."""
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests["estimate"] = lambda cell: isinstance(cell, MetricEstimate)
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    html = template.render(title=title, notes=notes, tables=tables, plots=plots, version=__version__)
    write_atomically(path, html.encode())
