from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import (
    FormatOption,
    JobsOption,
    LabelsOption,
    OutputFormat,
    ProjectOption,
    open_selected_project,
)
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress


@register_command("predict", "clinie predict --label risperidone", "clinie predict --all --format csv > answers.csv")
def predict_labels(
    label: LabelsOption = None,
    negatives: Annotated[bool, typer.Option("--all", help="Add the negative records.")] = False,
    form: FormatOption = OutputFormat.table,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Answer the trained labels for every record, with evidence.

    For a record that a sheet labels, `positive` is the sheet's answer and `probability` the model's.
    """
    from clinie.cli.answer_table import print_answers, print_stale_warning, print_unread_warning
    from clinie.common.messages import format_count, format_truncated_list
    from clinie.learning.corpus import Corpus
    from clinie.query.predictor import PREDICT_COLUMNS, LabelPredictor
    from clinie.search.session import check_unread_files, open_search_session

    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        unread_files = check_unread_files(study)
        predictor = LabelPredictor(Corpus(study, searcher, jobs), label or (), track_progress)
        records = searcher.index.records
        if form is OutputFormat.table:
            for index, prediction in enumerate(predictor.iter_predictions(negatives=negatives)):
                positive_count = sum(answer.decision.is_positive for answer in prediction.answers)
                print(end="\n" if index else "")
                heading = f"{prediction.key}: {positive_count:,} of {format_count(len(records), 'record')}"
                print_answers(heading, list(predictor.iter_prediction_rows(prediction)))
        else:
            print_rows(predictor.iter_rows(negatives=negatives), PREDICT_COLUMNS, form)
        print_stale_warning(predictor.stale)
        if predictor.untrained:
            print_message(
                to_single_line(
                    f"Left out, since they are not trained: "
                    f"{format_truncated_list([key.name for key in predictor.untrained])}."
                )
            )
        print_unread_warning(
            unread_files,
            ((predictor.row_builder.get_record_id(record.id), record.unread_page_count) for record in records.values()),
        )
