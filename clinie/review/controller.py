"""One reviewer's session. Each action takes a request from the page; most return the complete next view."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from clinie.cleaning.edit_lookup import count_masking_records
from clinie.cleaning.mask_lists import add_terms
from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.agreement import compute_agreements
from clinie.labels.label import LabelKey
from clinie.learning.corpus import Corpus
from clinie.query.aliases import set_aliases
from clinie.query.answer_resolver import AnswerResolver
from clinie.query.negative_sample import estimate_label_recall
from clinie.query.review_marks import create_mark
from clinie.review.items import JsonObject, ReviewItemBuilder
from clinie.review.label_matches import find_label_matches
from clinie.review.queues import ReviewQueues
from clinie.review.requests import ReviewRequest
from clinie.search.index import open_index
from clinie.search.index_builder import is_index_current
from clinie.search.preparation import clean_and_index
from clinie.search.session import open_search_session
from clinie.search.term_masking import find_records_containing
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project, ProjectLockedError
from clinie.storage.records import RecordRegistry
from clinie.storage.review_store import ReviewerNote, ReviewEvent, ReviewHighlight, ReviewStore
from clinie.terminology.concept_tables import REMOVED_WEIGHT
from clinie.text.words import PLACEHOLDER_PATTERN

_UPCOMING_COUNT = 8


class ReviewController:
    def __init__(
        self, project: Project, reviewer_name: str, target_recall: float, progress: ProgressReporter = ignore_progress
    ) -> None:
        self._project = project
        self._reviewer_name = reviewer_name
        self._target_recall = target_recall
        self._progress = progress
        self._resources, self._store = ExitStack(), ReviewStore(project)
        self._load_project()
        self._reviewer = self._store.register_reviewer(reviewer_name)
        self._queues = ReviewQueues(self._resolver, self._reviewer)
        self._queues.term_matrix  # noqa: B018  # Built eagerly to reduce the first item's latency.
        self.actions: dict[str, Callable[[ReviewRequest], JsonObject]] = {
            "labels": self.list_labels,
            "search": self.search_term,
            "show": self.get_view,
            "timeline": self.get_timeline,
            "decide": self.record_decision,
            "undo": self.undo_decision,
            "note": self.add_note,
            "mark": self.mark_evidence,
            "draw": self.draw_sample,
            "mask": self.mask_phrase,
            "reject": self.reject_alias,
            "type_in": self.save_transcription,
            "export": self.export_workbook,
        }

    def close(self) -> None:
        self._resources.close()

    def handle_request(self, action: str, request: ReviewRequest) -> JsonObject:
        self._refresh_state()
        return self.actions[action](request)

    def _load_project(self) -> None:
        self._modification_times: object = None
        self._resources.close()
        modification_times = self._get_modification_times()
        searcher = self._resources.enter_context(open_search_session(self._project))
        with closing(open_index(self._project)) as database:
            if not is_index_current(self._project, database):  # Mention offsets would not match the pages.
                raise ProjectLockedError(
                    "Another clinie command is cleaning this project. Try again when it has ended."
                )
        self._resolver = AnswerResolver(Corpus(self._project, searcher), self._progress)
        self._resolver.prefetch_model_scores(self._resolver.labels.trained, incremental=True)
        self._item_builder, self._log_size = ReviewItemBuilder(self._resolver), -1
        self._unread_pages = list(self._item_builder.iter_unread_pages())
        self._modification_times = modification_times

    def _get_modification_times(self) -> list[int]:
        project = self._project
        watched_paths = (
            project.clean_directory,
            project.models_directory / "index.json",
            project.labels_directory / "labels.json",
            project.aliases_path,
        )
        return [path.stat().st_mtime_ns if path.exists() else 0 for path in watched_paths]

    def _refresh_state(self) -> None:
        """Reload whatever this session, another command or another reviewer has changed."""
        if self._modification_times != self._get_modification_times():
            self._load_project()
            self._queues = ReviewQueues(self._resolver, self._reviewer)
        log_path = self._store.events.path
        if self._log_size != (size := log_path.stat().st_size if log_path.exists() else 0):
            self._resolver.reload_decisions()
            self._log_size = size

    def list_labels(self, _: ReviewRequest) -> JsonObject:
        return {
            "study": self._project.root.name,
            "reviewer": self._reviewer_name,
            "labels": [self._get_label_progress(key) for key in self._resolver.labels.keys],
        }

    def _get_label_progress(self, key: LabelKey, *, is_selected: bool = False) -> JsonObject:
        resolver = self._resolver
        answers, reviewed = resolver.get_human_answers(key), resolver.labels.decision_log.cases.get(key, {}).keys()
        # Searching for every untrained label of a large sheet would delay the first page.
        predicted_codes = (
            resolver.get_predicted_positives(key) if is_selected or resolver.has_model(key) or reviewed else set()
        )
        positives = predicted_codes | {study_code for study_code, answer in answers.items() if answer}
        return {
            "category": key.category,
            "label": key.name,
            "confirmed": sum(map(bool, answers.values())),
            "positives": len(positives),
            "reviewed": len(positives & answers.keys()),
            "waiting": len(predicted_codes - answers.keys()),
        }

    def search_term(self, request: ReviewRequest) -> JsonObject:
        text = " ".join(request.text.split())
        key = self._resolver.resolve_keys(text)[0]
        findings = find_label_matches(self._resolver, key)
        if not findings.term.aliases:
            raise InputError("The term has no letters or digits, so it cannot be found in a chart.")
        is_new = key not in self._resolver.labels.keys and not (findings.term.concepts or findings.mentions)
        if is_new and count_masking_records(self._project, text):
            raise InputError("The term was masked as an identifier. If it is not one, run `clinie mask never TERM`.")
        return self.get_view(ReviewRequest(*key))

    def get_view(self, request: ReviewRequest) -> JsonObject:
        """Return the view of the record in `request`, or of the first record in the queue."""
        self._refresh_state()
        resolver, key, reviewer_names = self._resolver, request.key, self._store.get_reviewer_names()
        estimate = estimate_label_recall(resolver, key, self._target_recall) if key.name else None
        queues = self._queues.build_queues(key, estimate) if key.name else {}
        queues["pages"] = [f"{study_code} {page_index}" for study_code, page_index in self._unread_pages]
        skip_order = {entry: position for position, entry in enumerate(request.skipped, 1)}
        pending = sorted(queues.get(request.queue, []), key=lambda entry: skip_order.get(entry, 0))
        pair_agreements = compute_agreements(resolver.labels.decision_log.cases.get(key, {}).values())
        return {
            "label": self._get_label_progress(key, is_selected=True) if key.name else None,
            "queue": request.queue,
            "sizes": {name: len(entries) for name, entries in queues.items()},
            "upcoming": [
                [entry, self._item_builder.record_id_map.get_record_id(entry.split()[0])]
                for entry in pending[:_UPCOMING_COUNT]
            ],
            "target": self._target_recall,
            "audit": estimate and estimate._asdict() | {"outside": len(estimate.outside)},
            "agreement": [
                agreement._asdict()
                | {"reviewers": [reviewer_names.get(reviewer, reviewer) for reviewer in agreement.reviewers]}
                for agreement in pair_agreements
            ],
            "item": self._build_item(request, request.study_code or pending[0], reviewer_names)
            if request.study_code or pending
            else None,
        }

    def _build_item(self, request: ReviewRequest, entry: str, reviewer_names: dict[str, str]) -> JsonObject:
        resolver, key, (study_code, _, page_index) = self._resolver, request.key, entry.partition(" ")
        if request.queue == "pages":
            return self._item_builder.build_unread_page_item(
                study_code, int(page_index) if page_index.isdecimal() else request.page or 0
            )
        item = self._item_builder.build_item(key, study_code, request.page, include_all=request.every)
        is_unblinded = request.queue == "disagreements"
        case = resolver.labels.decision_log.get_case(key, study_code)
        notes = (
            note
            for note in self._store.reviewer_notes.read()
            if note.study_code == study_code and note.subject == str(key)
        )
        answers = [(event.reviewer, event.action) for event in (case.effective_events if case else ())]
        for field, entries in ("answers", answers), ("notes", [(note.reviewer, note.text) for note in notes]):
            item[field] = [
                [reviewer_names.get(reviewer, reviewer), value]
                for reviewer, value in entries
                if is_unblinded or reviewer == self._reviewer
            ]
        if request.queue not in ("second", "sample"):
            score, sheet = resolver.get_scores(key).get(study_code), resolver.labels.sheets.get(key)
            item["probability"] = score.probability if score else 0
            item["called"] = resolver.predict_answer(key, study_code).is_positive
            item["sheet"] = study_code in sheet.positives if sheet and study_code in sheet.labelled else None
        return item

    def get_timeline(self, request: ReviewRequest) -> JsonObject:
        return {"rows": self._item_builder.build_timeline(request.study_code)}

    def record_decision(self, request: ReviewRequest, mark: ReviewHighlight | None = None) -> JsonObject:
        self._item_builder.get_page(request.study_code, 0)
        if request.queue == "pages" or not request.label:
            raise InputError("Choose a label first.")
        case = self._resolver.labels.decision_log.get_case(request.key, request.study_code)
        # After a disagreement is adjudicated, no later answer for that case is blinded.
        is_unblinded = case and any(event.queue == "disagreements" for event in case.events)
        event = ReviewEvent(
            reviewer=self._reviewer,
            action=request.reply,
            category=request.category,
            label=request.label,
            study_code=request.study_code,
            queue="disagreements" if is_unblinded else "ranked" if request.queue == "mine" else request.queue,
            highlight=mark,
        )
        self._store.events.append(event)
        return self.get_view(ReviewRequest(*request.key, request.queue, skipped=request.skipped))

    def mark_evidence(self, request: ReviewRequest) -> JsonObject:
        self._item_builder.get_page(request.study_code, request.page)
        return self.record_decision(
            request,
            create_mark(
                self._item_builder.load_pages(request.study_code),
                request.page or 0,
                request.text,
                request.selection_offset,
            ),
        )

    def undo_decision(self, _: ReviewRequest) -> JsonObject:
        events = self._resolver.labels.decision_log.events
        if not (
            reviewer_events := [
                event
                for event in events
                if event.reviewer == self._reviewer and event.study_code in self._resolver.records
            ]
        ):
            raise InputError("You have no decision to undo.")
        last_event = reviewer_events[-1]
        self._store.events.append(
            ReviewEvent(
                reviewer=self._reviewer, action="undo", study_code=last_event.study_code, undone_event_id=last_event.id
            )
        )
        return self.get_view(
            ReviewRequest(
                *self._resolver.labels.decision_log.resolve_label_key(last_event.category, last_event.label),
                last_event.queue or "ranked",
                last_event.study_code,
            )
        )

    def add_note(self, request: ReviewRequest) -> JsonObject:
        self._item_builder.get_page(request.study_code, 0)
        if text := request.text.strip():
            note = ReviewerNote(
                reviewer=self._reviewer, kind="note", text=text, study_code=request.study_code, subject=str(request.key)
            )
            self._store.reviewer_notes.append(note)
        return self.get_view(request)

    def draw_sample(self, request: ReviewRequest) -> JsonObject:
        if not request.label:
            raise InputError("Choose a label first.")
        self._store.events.append(
            self._queues.draw_sample(
                request.key, estimate_label_recall(self._resolver, request.key, self._target_recall)
            )
        )
        return self.get_view(ReviewRequest(*request.key, "sample"))

    def mask_phrase(self, request: ReviewRequest) -> JsonObject:
        self._require_private()
        if PLACEHOLDER_PATTERN.search(request.text):
            raise InputError("Part of the text is masked already. Select only the unmasked words.")
        with self._project.lock_for_writing():
            add_terms(self._project, "always", [request.text])
            self._clean_records(
                {request.study_code, *find_records_containing(self._resolver.corpus.searcher, request.text)}
            )
        return self.get_view(request)

    def _clean_records(self, study_codes: set[str]) -> None:
        """Clean `study_codes`. Other records stay stale, and are cleaned before any export."""
        clean_and_index(self._project, only=study_codes.union(RecordRegistry(self._project).find_changed_records()))

    def reject_alias(self, request: ReviewRequest) -> JsonObject:
        set_aliases(self._project, request.label, [request.text], REMOVED_WEIGHT)
        return self.get_view(request)

    def save_transcription(self, request: ReviewRequest) -> JsonObject:
        self._require_private()
        page = self._item_builder.get_page(request.study_code, request.page)
        original = self._item_builder.build_unread_page_item(request.study_code, request.page or 0)
        with self._project.lock_for_writing():
            location = f"{page.document} p. {page.page}"
            self._store.reviewer_notes.append(
                ReviewerNote(
                    reviewer=self._reviewer,
                    kind="page",
                    text=original["raw"],
                    study_code=request.study_code,
                    subject=location,
                )
            )
            PageStore(self._project).save_transcription(page.document, page.page, request.text)
            self._clean_records({request.study_code})
        return self.get_view(ReviewRequest(*request.key, "pages", skipped=request.skipped))

    def export_workbook(self, _: ReviewRequest) -> JsonObject:
        from clinie.exports.exporter import export_results

        export_results(self._project, "xlsx", path := self._project.reports_directory / "results.xlsx")
        return {"path": str(path)}

    def _require_private(self) -> None:
        if not self._project.has_private_store:
            raise InputError("This copy has no private/, so its text cannot be changed. Tell the site that sent it.")
