"""User-facing exceptions. Each message states what is wrong, where, and how to fix it."""

from typing import override


class ClinieError(Exception):
    """The operation failed."""

    exit_status = 1


class InputError(ClinieError):
    """The command or one of its inputs is invalid; nothing was changed."""

    exit_status = 2


class MissingPrerequisiteError(InputError):
    """Another command has to run first."""

    def __init__(self, problem: str, command: str) -> None:
        super().__init__(problem, command)

    @override
    def __str__(self) -> str:
        return "{}. Run `clinie {}` first.".format(*self.args)


class CacheDiscardedError(ClinieError):
    """A corrupt cache was discarded during the operation; a retry rebuilds it."""


EXIT_UNREADABLE_FILES = 3
"""Exit status of a command that finished although some files could not be read."""
