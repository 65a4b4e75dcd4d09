from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import JobsOption, ProjectOption, open_selected_project
from clinie.cli.output import print_message, track_progress
from clinie.common.messages import format_count


class CorpusFormatChoice(StrEnum):
    pubmed = "pubmed"
    medline = "medline"
    counts = "counts"
    text = "text"


@register_command(
    "lexicon build", "clinie lexicon build pubmed/baseline/", "clinie lexicon build unigrams.tsv --min-count 20"
)
def build_site_lexicon(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="PubMed XML, MEDLINE exports, word counts or plain text; gzipped too."),
    ],
    kind: Annotated[
        CorpusFormatChoice | None,
        typer.Option(case_sensitive=False, help="Default: told from each file's first lines."),
    ] = None,
    min_count: Annotated[int, typer.Option(min=1, help="Rarer words are taken for typos, and left out.")] = 3,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Count the words of a corpus, for spelling correction.

    They are used beside the shipped lexicon, and replace those of an earlier build.
    """
    from clinie.cleaning.spelling.lexicon_builder import build_lexicon
    from clinie.common.executors import open_executor

    with open_selected_project(project) as study, open_executor(jobs) as executor:
        word_count = build_lexicon(
            study, paths, executor, kind=kind.value if kind else None, min_count=min_count, progress=track_progress
        )
    print_message(f"The site's lexicon has {format_count(word_count, 'word')}. Run `clinie clean` to use it.")
