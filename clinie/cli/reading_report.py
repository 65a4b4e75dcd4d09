"""Reading summaries printed by `ocr`, `import` and `run`."""

from clinie.cli.output import print_message, to_single_line
from clinie.common.messages import format_count, format_truncated_list
from clinie.reading.stage import ReadingReport
from clinie.reading.table_import import TableImportReport

_MAX_LISTED_PROBLEMS = 20


def print_reading_report(report: ReadingReport) -> None:
    """Print `report`, or nothing if there are no files."""
    for path in report.unavailable_paths:
        print_message(f"{path} cannot be reached. What was read from it is kept.")
    if report.files:
        kind_summary = ", ".join(f"{page_count:,} {kind}" for kind, page_count in report.pages.most_common())
        summary = (
            f"read {format_count(report.pages.total(), 'page')} ({kind_summary})"
            if kind_summary
            else "nothing new to read"
        )
        duplicate_summary = f"; {format_count(report.duplicates, 'duplicate')} left out" if report.duplicates else ""
        print_message(
            f"{format_count(report.files, 'file')} of {format_count(len(report.records), 'record')}: "
            f"{summary}{duplicate_summary}."
        )
    if report.removed:
        print_message(f"Removed {format_count(report.removed, 'document')} that had gone.")
    if report.unmatched:
        print_message(
            f"No directory, pattern or manifest row says whose these are, so their path does: "
            f"{format_truncated_list(report.unmatched)}."
        )
    if report.ambiguous_date_count and report.pages:
        print_message(
            f"{format_count(report.ambiguous_date_count, 'page')} left undated: set `date_order` in clinie.toml "
            f"to dmy or mdy."
        )
    groups: dict[tuple[str, str, str, str], list[str]] = {}
    for problem in sorted(report.problems, key=lambda problem: problem.kind):
        groups.setdefault((problem.record_id, problem.name, problem.kind, problem.reason), []).append(str(problem.page))
    for (record_id, name, kind, reason), pages in list(groups.items())[:_MAX_LISTED_PROBLEMS]:
        print_message(
            to_single_line(
                f"{record_id}: {name} p. {format_truncated_list(pages)} "
                f"{'failed' if kind == 'failed' else 'read poorly'}: {reason}."
            )
        )
    if len(groups) > _MAX_LISTED_PROBLEMS:
        print_message(f"There are {len(groups) - _MAX_LISTED_PROBLEMS:,} more (clinie status).")


def print_import_report(report: TableImportReport) -> None:
    details = [
        f"{report.new:,} new" if report.new < report.notes else "",
        f"{report.empty:,} empty" if report.empty else "",
        f"{format_count(report.duplicates, 'duplicate')} left out" if report.duplicates else "",
        f"{format_count(report.removed, 'earlier note')} removed" if report.removed else "",
    ]
    detail_summary = f" ({', '.join(filter(None, details))})" if any(details) else ""
    print_message(
        f"{report.path.name}: {format_count(report.notes, 'note')} of "
        f"{format_count(report.records, 'record')}{detail_summary}."
    )
    if column_mappings := [
        f'{column} from "{heading}"' for column, heading in report.columns.items() if heading != column
    ]:
        print_message(f"Took {', '.join(column_mappings)}.")
