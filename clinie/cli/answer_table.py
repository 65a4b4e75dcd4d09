"""Format answers as a human-readable table."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence

from clinie.cli.output import output_state, print_message, to_single_line
from clinie.common.messages import format_count, format_truncated_list
from clinie.labels.label import LabelKey
from clinie.reading.sources import PendingChanges

_MIN_QUOTE_WIDTH = 60
_PIPED_WIDTH = 180


def print_answers(heading: str, rows: Sequence[Mapping[str, object]], *, explain: bool = False) -> None:
    """Print `heading` and `rows`. A row with an empty `record_id` continues the previous row."""
    output_state.has_begun = True
    print(to_single_line(heading))
    prefixes = [
        to_single_line(f"{row['record_id']}") + f"  {row['probability']:.2f}" if row["record_id"] else ""
        for row in rows
    ]
    indent = max(map(len, prefixes), default=0)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    locations = list(map(_format_location, rows))
    max_width = max(_MIN_QUOTE_WIDTH, width - indent - max(map(len, locations), default=0) - 6)
    quotes = [_format_quote(row, max_width) for row in rows]
    quote_width = max(map(len, quotes), default=0)
    for row, prefix, quote, location in zip(rows, prefixes, quotes, locations, strict=True):
        print(f"{prefix[:-4].ljust(indent - 4)}{prefix[-4:].rjust(4)}  {quote.ljust(quote_width)}  {location}".rstrip())
        if explain and row["evidence"]:
            print(" " * (indent + 2) + to_single_line(_format_explanation(row)))


def print_stale_warning(stale_models: Mapping[LabelKey, str]) -> None:
    if stale_models:
        names, reasons = format_truncated_list([key.name for key in stale_models]), sorted({*stale_models.values()})
        print_message(to_single_line(f"The models of {names} are stale: {'; '.join(reasons)}. Run `clinie run`."))


def print_unread_warning(unread_files: PendingChanges, unread_page_counts: Iterable[tuple[str, int]]) -> None:
    """Warn about unread input. `unread_page_counts` pairs each record id with its count of poor or failed pages."""
    if records := {record_id: pages for record_id, pages in sorted(unread_page_counts) if pages}:
        pages = format_count(sum(records.values()), "page")
        print_message(
            f"{pages} of {format_truncated_list(list(records))} could not be read, or only poorly (clinie status)."
        )
    if unread_files:
        print_message(unread_files.warning)


def _format_location(row: Mapping[str, object]) -> str:
    notes = [str(row["status"])] if row["status"] not in ("present", "") else []
    notes += [f"by {row['source']}"] if row.get("source") in ("label", "review") else []
    location = f"{row['document']} p. {row['page']}" if row["document"] else ""
    return to_single_line(f"{location} ({', '.join(notes)})" if notes else location)


def _format_quote(row: Mapping[str, object], max_width: int) -> str:
    """Truncate the evidence at word boundaries to `max_width`, keeping the match and favouring its left context."""
    text, match = to_single_line(str(row["evidence"])), to_single_line(str(row["match"]))
    if not text:
        return "(no mention)"
    if len(text) <= max_width:
        return f'"{text}"'
    match_offset, max_width = max(text.find(match), 0), max(max_width - 6, len(match))
    start = max(0, min(match_offset - (max_width - len(match)) * 2 // 3, len(text) - max_width))
    end = start + max_width
    start = start and (text.find(" ", start - 1, match_offset) + 1 or start)
    end = end if end >= len(text) else max(text.rfind(" ", 0, end + 1), match_offset + len(match))
    return f'"{"..." if start else ""}{text[start:end]}{"..." if end < len(text) else ""}"'


def _format_explanation(row: Mapping[str, object]) -> str:
    parts = [
        f'"{row["match"]}" matches {row["alias"]} ({row["alias_source"]})',
        f"{row['status']}" + (f', because of "{row["cue"]}"' if row["cue"] else ", with no cue against it"),
        " ".join(str(row[column]) for column in ("action", "dose", "frequency") if row[column]),
        f"blamed on {row['blamed']}" if row["blamed"] else "",
        f"dated {row['date']}" if row["date"] else "",
    ]
    return "; ".join(filter(None, parts))
