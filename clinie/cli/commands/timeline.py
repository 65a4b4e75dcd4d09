from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_rows, track_progress


@register_command("timeline", "clinie timeline P-004")
def show_timeline(
    records: Annotated[list[str], typer.Argument(metavar="RECORD...", help="Record ids or study codes.")],
    negatives: Annotated[bool, typer.Option("--all", help="Add what is denied, a relative's, or the like.")] = False,
    form: FormatOption = OutputFormat.table,
    project: ProjectOption = None,
) -> None:
    """List each patient's medications, conditions and events by date.

    The date is that of the page which mentions it.
    """
    from clinie.cli.answer_table import print_unread_warning
    from clinie.labels.label_set import LabelSet
    from clinie.query.evidence_rows import AnswerRowBuilder
    from clinie.query.timeline_rows import TIMELINE_COLUMNS, build_timeline_rows
    from clinie.search.session import check_unread_files, open_search_session
    from clinie.storage.record_id_map import RecordIdMap

    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        unread_files = check_unread_files(study)
        row_builder = AnswerRowBuilder(searcher, RecordIdMap(study))
        selected_records = [
            searcher.index.by_study_code[row_builder.record_id_map.get_study_code(record)]
            for record in dict.fromkeys(records)
        ]
        label_set = LabelSet(study, searcher.catalog)
        labels, decision_log = label_set.build_training_labels(), label_set.decision_log
        rows = (
            {"record_id": row_builder.get_record_id(indexed_record.id), **row}
            for indexed_record in selected_records
            for row in build_timeline_rows(
                searcher, row_builder, indexed_record.id, labels, decision_log, negatives=negatives
            )
        )
        if form is OutputFormat.table:
            columns = ["record_id"] * (len(selected_records) > 1) + [
                "date",
                "category",
                "concept",
                "status",
                "details",
                "where",
            ]
            print_rows(map(_summarize_row, rows), columns, form)
        else:
            print_rows(rows, ["record_id", *TIMELINE_COLUMNS], form)
        print_unread_warning(
            unread_files,
            [
                (row_builder.get_record_id(indexed_record.id), indexed_record.unread_page_count)
                for indexed_record in selected_records
            ],
        )


def _summarize_row(row: dict[str, object]) -> dict[str, object]:
    details = [row["action"], row["dose"], row["frequency"], row["blamed"] and f"blamed on {row['blamed']}"]
    return row | {
        "date": row["date"] or "undated",
        "details": " ".join(map(str, filter(None, details))),
        "where": f"{row['document']} p. {row['page']}",
    }
