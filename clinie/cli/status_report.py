"""Format the project status as text or as rows."""

from collections.abc import Iterator

from clinie.cli.output import to_single_line
from clinie.common.messages import format_count, format_truncated_list
from clinie.labels.label import get_labelled_records
from clinie.pipeline.status import ProjectStatus

STATUS_COLUMNS = ["stage", "state", "detail", "record_id", "document", "page"]


def iter_status_rows(status: ProjectStatus) -> Iterator[dict[str, object]]:
    """Yield a row for each stage (`done`, `stale` or `empty`), then one for each `poor` or `failed` page."""
    empty_location = {"record_id": "", "document": "", "page": None}
    for stage, has_output, pending, summary in _iter_stages(status):
        state = "stale" if pending else "done" if has_output else "empty"
        yield {"stage": stage, "state": state, "detail": "; ".join([summary, *pending]), **empty_location}
    for problem in status.problems:
        location = {"record_id": problem.record_id, "document": problem.name, "page": problem.page}
        yield {"stage": "page", "state": problem.kind, "detail": problem.reason, **location}


def print_status(name: str, status: ProjectStatus) -> None:
    print(to_single_line(f"{name}: {format_count(status.record_count, 'record')}"))
    for stage, _, pending, summary in _iter_stages(status):
        print(f"  {stage:<7} {to_single_line('; '.join([summary, *pending]))}")
    for path in status.unread.unavailable_paths:
        print(to_single_line(f"{path} cannot be reached. What was read from it is kept."))
    pages: dict[tuple[str, str, str, str], list[str]] = {}
    for problem in status.problems:
        pages.setdefault((problem.record_id, problem.name, problem.kind, problem.reason), []).append(str(problem.page))
    print(end="Not fully read:\n" if pages else "")
    for (record_id, document, kind, reason), page_numbers in pages.items():
        print("  " + to_single_line(f"{record_id}: {document} p. {', '.join(page_numbers)} ({kind}): {reason}"))
    print(f"Next: {status.next_command}")


def _iter_stages(status: ProjectStatus) -> Iterator[tuple[str, bool, list[str], str]]:
    """Yield each stage's name, whether it has output, its pending work, and a summary of its completed work."""
    total = sum(status.page_counts.values())
    kinds = ", ".join(
        f"{page_count:,} {kind}" for kind, page_count in sorted(status.page_counts.items(), key=lambda item: -item[1])
    )
    read_summary = f"{format_count(status.document_count, 'document')}, {format_count(total, 'page')} ({kinds})"
    empty_summary = "this copy has no private/" if status.cleaned_count else "nothing yet"
    yield "read", bool(total), status.unread.descriptions, read_summary if total else empty_summary
    pending_cleaning = (
        [f"{format_count(status.stale_record_count, 'record')} to clean"] if status.stale_record_count else []
    )
    yield "clean", bool(status.cleaned_count), pending_cleaning, format_count(status.cleaned_count, "record")
    labelled_count = len(get_labelled_records(status.labels))
    yield (
        "labels",
        bool(status.labels),
        [],
        f"{format_count(len(status.labels), 'label')} of {format_count(labelled_count, 'record')}",
    )
    pending_models = [f"{len(status.untrained):,} not trained"] if status.untrained else []
    if status.stale:
        names = format_truncated_list([key.name for key in status.stale], 3)
        reasons = ", ".join(sorted({*status.stale.values()}))
        pending_models.append(f"stale: {names} ({reasons})")
    yield "models", bool(status.models.labels), pending_models, format_count(len(status.models.labels), "label")
