"""Progress reporting that is independent of the terminal."""

from collections.abc import Iterable
from typing import Protocol


class ProgressReporter(Protocol):
    """Yields `items` unchanged while reporting how many of `total` have been consumed."""

    def __call__[T](self, items: Iterable[T], description: str, total: int | None) -> Iterable[T]: ...


def ignore_progress[T](items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    return items
