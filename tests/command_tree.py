"""All CLI commands, keyed by full name."""

from typer.main import get_command

from clinie.cli.app import app, load_commands


def _iter_commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _iter_commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def get_flags(command):
    return {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}


load_commands()
COMMANDS = dict(_iter_commands(get_command(app)))
