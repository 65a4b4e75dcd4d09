"""The Typer application and the decorator that registers commands."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable

import typer

from clinie.cli import commands

_GROUP_HELP = {
    "aliases": "Show and change the other names under which a term is found.",
    "labels": "Import and check record-level labels.",
    "lexicon": "Add the site's own word lists and vocabularies.",
    "mask": "Say what must always or never be masked.",
    "models": "Fetch the sentence encoder, and move trained models between projects.",
    "outcome": "Predict a dated outcome from the notes before it. For research only.",
    "supplement": "Add outside notes to train on.",
}
_groups: dict[str, typer.Typer] = {}


def _create_app(help_text: str) -> typer.Typer:
    # Plain help is several times quicker to print, and rich tracebacks would show patients' text.
    return typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


app = _create_app(
    "Chart review on an air-gapped workstation: scanned charts in, patients and their evidence out.\n\n"
    "\b\nA first study:\n  clinie init study && cd study    (then copy the charts into documents/)\n"
    '  clinie run\n  clinie query "sedation"'
)


def register_command[C: Callable[..., None]](name: str, *examples: str) -> Callable[[C], C]:
    """Register a command, such as `query` or `labels import`. Its docstring and `examples` form its help."""

    def register_function(function: C) -> C:
        group, _, command_name = name.rpartition(" ")
        if group and group not in _groups:
            _groups[group] = _create_app(_GROUP_HELP[group])
            app.add_typer(_groups[group], name=group)
        epilog = "\b\nExample:\n" + "\n".join(f"  {example}" for example in examples)
        summary = inspect.cleandoc(function.__doc__ or "").partition("\n")[0]
        _groups.get(group, app).command(command_name, epilog=epilog, short_help=summary)(function)
        return function

    return register_function


def load_commands() -> None:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
