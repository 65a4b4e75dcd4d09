from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import (
    FormatOption,
    LabelsOption,
    LanguageChoice,
    OutputFormat,
    OverwriteOption,
    ProjectOption,
    open_selected_project,
)
from clinie.cli.output import print_message, print_rows
from clinie.languages import PROFILES

_COLUMNS = ["category", "label", "model", "positives", "labelled", "threshold", "seed", "state", "basis"]


@register_command("models list", "clinie models list")
def list_models(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """Say what each trained label rests on, and whether it is stale."""
    from clinie.labels.label import LabelKey
    from clinie.pipeline.status import get_project_status

    with open_selected_project(project) as study:
        status = get_project_status(study)
    rows = (
        {
            "category": label.category,
            "label": label.name,
            "model": (run := status.models.runs[label.run]).model,
            "positives": label.positives,
            "labelled": label.labelled,
            "threshold": label.threshold,
            "seed": run.seed,
            "state": status.stale.get(
                LabelKey(label.category, label.name), "current" if label.data_digest else "imported"
            ),
            "basis": label.basis,
        }
        for label in status.models.labels
    )
    print_rows(rows, _COLUMNS, form)


@register_command("models export", "clinie models export models.zip --label sedation")
def export_model_archive(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The ZIP file to write.")],
    label: LabelsOption = None,
    overwrite: OverwriteOption = False,
    project: ProjectOption = None,
) -> None:
    """Pack trained models for another project. They hold no patient's text."""
    from clinie.common.messages import format_count
    from clinie.exports.output_guard import check_output_paths, is_model_archive
    from clinie.learning.model_archive import export_models

    with open_selected_project(project) as study:
        check_output_paths(study, {file: is_model_archive}, overwrite=overwrite)
        print_message(
            f"Wrote the models of {format_count(len(export_models(study, file, label or ())), 'label')} to {file}."
        )


@register_command("models import", "clinie models import models.zip")
def import_model_archive(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Made by `clinie models export`.")],
    project: ProjectOption = None,
) -> None:
    """Use another project's models here, in place of any for the same labels."""
    from clinie.common.messages import format_count
    from clinie.learning.model_archive import import_models

    with open_selected_project(project) as study:
        print_message(
            f"Imported the models of {format_count(len(import_models(study, file)), 'label')}. Next: clinie predict"
        )


@register_command("models fetch", "clinie models fetch", "clinie models fetch --to /media/usb/encoder")
def fetch_model(
    name: Annotated[
        str | None, typer.Argument(help="A Hugging Face model with onnx/model.onnx. Default: the language's.")
    ] = None,
    language: Annotated[
        LanguageChoice | None, typer.Option(case_sensitive=False, help="Default: the project's, or en.")
    ] = None,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: where --meaning looks for it.")] = None,
    transformer: Annotated[
        bool, typer.Option("--transformer", help="Fetch a model for `clinie outcome` to fine-tune instead.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Download the sentence encoder, for matching by meaning. This uses the network."""
    from contextlib import suppress

    from clinie.common.errors import MissingPrerequisiteError
    from clinie.deployment.model_download import fetch_encoder, fetch_transformer
    from clinie.storage.encoder_paths import get_encoder_directory

    language_code = (language or LanguageChoice.en).code
    with suppress(MissingPrerequisiteError), open_selected_project(project) as study:
        language_code = language_code if language else study.language
    if transformer:
        fetch_transformer(name := name or PROFILES[language_code].outcome_transformer, to)
        print_message(f"Fetched {name}. Use it with --transformer {to or name}.")
        return
    directory = to or get_encoder_directory(language_code)
    fetch_encoder(name or PROFILES[language_code].sentence_encoder, directory)
    print_message(
        f"Fetched {name or PROFILES[language_code].sentence_encoder} to {directory}. Use it with "
        f"{f'--encoder {to}' if to else '--meaning'}."
    )
