"""Formatting helpers for user-facing messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format `count` with its noun: `1 page`, `1,200 pages`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_truncated_list(items: Sequence[str], max_items: int = 5) -> str:
    """Join at most `max_items` of `items`: `a, b, c and 12 more`."""
    return ", ".join(items[:max_items]) + (f" and {len(items) - max_items:,} more" if len(items) > max_items else "")


def format_suggestion(value: str, choices: Iterable[str]) -> str:
    """Return ` Did you mean "X"?` for the closest match to `value` in `choices`; empty if none is close."""
    choices_by_key = {name.casefold(): name for name in choices}
    matches = get_close_matches(value.casefold(), choices_by_key, n=1, cutoff=0.75)
    return f' Did you mean "{choices_by_key[matches[0]]}"?' if matches else ""
