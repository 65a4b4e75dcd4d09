from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, JobsOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_message, print_rows
from clinie.common.messages import format_count


class AuditSection(StrEnum):
    leftovers = "leftovers"
    leaks = "leaks"
    corpus = "corpus"


_HEADINGS = {
    AuditSection.leftovers: "Words to check (`clinie mask always WORD` masks one; "
    "`clinie mask never WORD` stops listing it)",
    AuditSection.leaks: "Invented identifiers planted in these pages, and how many were left (95% interval)",
    AuditSection.corpus: "Tokens after each step, in all and in a record",
}
_COLUMNS = {
    AuditSection.leftovers: ["word", "reason", "times", "records", "record_id", "document", "page", "context"],
    AuditSection.leaks: ["kind", "planted", "leaked", "rate", "low", "high"],
    AuditSection.corpus: ["step", "tokens", "mean", "least", "most", "distinct"],
}
_MAX_SUMMARY_ROWS = 30


@register_command("audit", "clinie audit", "clinie audit --only leftovers --format csv")
def run_audit(
    only: Annotated[
        AuditSection | None,
        typer.Option(case_sensitive=False, help="One table in full. With --format, default: leftovers."),
    ] = None,
    plant: Annotated[int, typer.Option(min=1, max=100_000, help="How many identifiers to invent.")] = 1000,
    seed: Annotated[int, typer.Option(help="Another seed invents others.")] = 0,
    form: FormatOption = OutputFormat.table,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """List likely leftover identifiers, estimate the leak rate, and count the corpus.

    It changes nothing. The leftovers may identify patients, so keep them with private/.
    """
    from clinie.cleaning.audit import report_rows
    from clinie.common.executors import open_executor

    with open_selected_project(project) as study, open_executor(jobs) as executor:
        report_rows.require_clean_project(study)

        def build_rows(section: AuditSection) -> list[Mapping[str, object]]:
            if section is AuditSection.leaks:
                return report_rows.build_leak_rows(study, plant, seed)
            return (
                report_rows.build_corpus_rows if section is AuditSection.corpus else report_rows.build_residual_rows
            )(study, executor)

        if only or form is not OutputFormat.table:
            print_rows(build_rows(only or AuditSection.leftovers), _COLUMNS[only or AuditSection.leftovers], form)
            return
        for section in AuditSection:
            if section is AuditSection.leaks and not study.has_private_store:
                print_message("Without private/ there are no raw pages to plant identifiers in.")
                continue
            table = build_rows(section)
            print(_HEADINGS[section])
            print_rows(table[:_MAX_SUMMARY_ROWS], _COLUMNS[section], form)
            if (omitted_count := len(table) - _MAX_SUMMARY_ROWS) > 0:
                print(f"... and {format_count(omitted_count, 'more word')} (--only leftovers)")
            print()
