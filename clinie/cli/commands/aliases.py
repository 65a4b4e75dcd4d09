from contextlib import closing
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import (
    EncoderOption,
    FormatOption,
    MeaningOption,
    OutputFormat,
    ProjectOption,
    open_selected_project,
    resolve_encoder_option,
)
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress

TermArgument = Annotated[str, typer.Argument(metavar="TERM", help="A condition, event or medication.")]
AliasesArgument = Annotated[list[str], typer.Argument(metavar="ALIAS...", help="Words or phrases.")]


@register_command("aliases show", "clinie aliases show sedation")
def show_aliases(term: TermArgument, form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """List the phrases under which a term is sought.

    One with a weight under 0.5 is only a hint, and cannot by itself make a record positive.
    """
    from clinie.query.term_resolver import TermResolver
    from clinie.storage.model_store import ModelStore
    from clinie.terminology.catalog import ConceptCatalog
    from clinie.terminology.concept_tables import RESULT_SEPARATOR

    with open_selected_project(project) as study, closing(ConceptCatalog(study)) as catalog:
        aliases = TermResolver(catalog, ModelStore(study).read()).resolve(term).aliases
    rows = (
        {"alias": text, "weight": alias.weight, "relation": alias.relation, "source": alias.source}
        for alias in aliases
        for text in [alias.text + RESULT_SEPARATOR + result for result in alias.results] or [alias.text]
    )
    print_rows(rows, ["alias", "weight", "relation", "source"], form)


@register_command("aliases add", 'clinie aliases add sedation "out of it" snowed')
def add_aliases(
    term: TermArgument,
    aliases: AliasesArgument,
    weight: Annotated[float, typer.Option(min=0.01, max=1, help="How surely it means the term.")] = 0.95,
    category: Annotated[str, typer.Option(metavar="KIND", help="For a new term: condition, event or medication.")] = "",
    project: ProjectOption = None,
) -> None:
    """Find a term under more names, in this project."""
    from clinie.query.aliases import set_aliases

    with open_selected_project(project) as study:
        print_message(
            to_single_line(f"Added to {set_aliases(study, term, aliases, weight, category)}: {', '.join(aliases)}.")
        )


@register_command("aliases remove", "clinie aliases remove sedation groggy")
def remove_aliases(term: TermArgument, aliases: AliasesArgument, project: ProjectOption = None) -> None:
    """Stop finding a term under these names, in this project."""
    from clinie.query.aliases import set_aliases, validate_aliases
    from clinie.terminology.concept_tables import REMOVED_WEIGHT

    with open_selected_project(project) as study:
        validate_aliases(study, term, aliases)
        print_message(
            to_single_line(f"Removed from {set_aliases(study, term, aliases, REMOVED_WEIGHT)}: {', '.join(aliases)}.")
        )


@register_command("aliases suggest", "clinie aliases suggest sedation")
def suggest_aliases(
    term: TermArgument,
    meaning: MeaningOption = False,
    encoder: EncoderOption = None,
    form: FormatOption = OutputFormat.table,
    project: ProjectOption = None,
) -> None:
    """Look in the charts for other names of a term.

    Nothing is added until you run `clinie aliases add`.
    """
    from clinie.query.aliases import suggest_term_aliases
    from clinie.search.session import open_search_session

    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        suggestions = suggest_term_aliases(
            study, searcher, term, resolve_encoder_option(meaning, encoder), track_progress
        )
    print_rows((suggestion._asdict() for suggestion in suggestions), ["alias", "why", "new_records", "example"], form)
