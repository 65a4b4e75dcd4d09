from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import ProjectOption, open_selected_project
from clinie.cli.output import print_message


@register_command(
    "lexicon import", 'clinie lexicon import "drugbank vocabulary.csv"', "clinie lexicon import META/MRCONSO.RRF"
)
def import_vocabulary_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Under the name that its publisher gave it.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What to call it. Default: the file's name.")] = None,
    project: ProjectOption = None,
) -> None:
    """Add a vocabulary that the site is licensed for.

    DrugBank (vocabulary CSV or XML), the Consumer Health Vocabulary, UMLS (MRCONSO.RRF), RxNorm (RXNCONSO.RRF), Health
    Canada's drug.txt, OBO, or a table with `concept` and `alias` columns.
    """
    from clinie.common.messages import format_count
    from clinie.query.aliases import import_vocabulary

    with open_selected_project(project) as study:
        name, row_count = import_vocabulary(study, file, name)
    print_message(f"Imported {format_count(row_count, 'concept')} as {name}.")


@register_command("lexicon remove", "clinie lexicon remove MRCONSO")
def remove_imported_vocabulary(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `lexicon import` called it.")],
    project: ProjectOption = None,
) -> None:
    """Take an imported vocabulary out again."""
    from clinie.query.aliases import remove_vocabulary

    with open_selected_project(project) as study:
        remove_vocabulary(study, name)
    print_message(f"Removed {name}.")
