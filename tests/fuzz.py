"""Feed every parser corrupted and oversized mutations of a valid input, under CPU time and memory limits.

The tests run a few seeds per parser. For more: python tests/fuzz.py ROUNDS [PARSER...]
"""

import gzip
import io
import json
import random
import re
import shutil
import signal
import sys
import tempfile
import traceback
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from cleaning_helpers import clean_text
from document_factory import NOTE, build_pdf, build_zip
from studies import Study
from vocabulary_samples import VOCABULARY_FILES

from clinie.cleaning.roster import import_roster
from clinie.cleaning.spelling.word_counts import count_file_words
from clinie.common.errors import ClinieError
from clinie.common.executors import open_executor
from clinie.common.process_pool import WorkerLostError
from clinie.exports.identifier_scan import find_identifiers
from clinie.exports.spreadsheets import write_xlsx
from clinie.labels.project_labels import import_labels
from clinie.learning.corpus import Corpus
from clinie.learning.model_archive import import_models
from clinie.learning.supplement_import import add_supplement
from clinie.outcomes.outcome_table import read_outcomes
from clinie.query.aliases import import_vocabulary
from clinie.query.evidence_rows import AnswerRowBuilder
from clinie.query.predictor import LabelPredictor
from clinie.query.timeline_rows import build_timeline_rows
from clinie.reading.discovery import FileSourceOptions, list_entries
from clinie.reading.formats import open_document
from clinie.reading.formats.pdf_text_layer import extract_text_layer
from clinie.reading.normalization import normalize_raw_text
from clinie.reading.options import ReadingOptions
from clinie.reading.page_dates import extract_page_date
from clinie.reading.sources import find_pending_changes
from clinie.reading.table_import import TableImportOptions, import_table
from clinie.review.controller import ReviewController
from clinie.review.requests import ReviewRequest, decode_request
from clinie.search.preparation import clean_and_index
from clinie.search.query_parser import parse_queries
from clinie.search.session import open_search_session
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.source_store import DocumentSource
from clinie.tables.phrase_lists import read_phrase_list
from clinie.terminology.terms import resolve_term
from clinie.text.dates import parse_date_candidates

MAX_CPU_SECONDS, MAX_MEMORY_BYTES, MAX_REPEAT_BYTES = 3, 2 * 2**30, 60_000
_FRAGMENTS = [
    *" \t\n\r\f\0,;|.:-/_()[]{}<>\"'\\#=+*@%&019aA²٣éİß\ufeff\u0301\u2028",
    *(
        "1.",
        "1-",
        "1 ",
        "1/",
        "a ",
        "A ",
        "A.",
        "a.",
        "a-",
        "Ab ",
        "no ",
        "Dr. ",
        ". ",
        ", ",
        "( ",
        "[**",
        "<p>",
        "<a ",
    ),
    *("-1", "1e999", "1E+99", "nan", "inf", "null", "9" * 30, "0001-01-01", "9999-12-31", "[NAME-1]", "\\ud800"),
]


def mutate_content(content, rng):
    if content.startswith(b"PK") and rng.random() < 0.7:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice([name for name in members if "theme" not in name and "docProps" not in name])
        return build_zip(members | {name: mutate_content(members[name], rng)})
    for _ in range(rng.choice([1, 1, 2, 4])):
        boundaries = [match.start() for match in re.finditer(rb"\b", content[:2000])]
        start = rng.choice(boundaries) if boundaries and rng.random() < 0.7 else rng.randint(0, len(content))
        end = start + rng.choice([0, 0, 1, 1, 3, 10])
        original = content[start : start + rng.choice([1, 1, 2, 3, 12])]
        fragment = rng.choice(_FRAGMENTS).encode() if rng.random() < 0.6 else original
        repeated = fragment * (MAX_REPEAT_BYTES // (len(fragment) or 1))
        replacement = rng.choice([fragment, fragment, fragment, repeated, repeated, b"", rng.randbytes(1)])
        content = content[:start] + replacement + (content[end:] if rng.random() < 0.95 else b"")
    return content


def _read_text(path):
    return normalize_raw_text(path.read_text("utf-8", "replace"))


def _read_document(project, path):
    """Parse the document at `path`. Any error but MemoryError is accepted: reading makes it a failed page."""
    try:
        with closing(open_document(path, ReadingOptions())) as document:
            for page in range(min(len(document), 3)):
                if path.suffix == ".pdf":  # OCR would exceed the CPU time limit.
                    extract_text_layer(document._pdf[page], document._pdf.formenv)
                else:
                    extract_page_date(document.read_page(page).text, ReadingOptions())
    except MemoryError:
        raise
    except Exception as error:
        raise ClinieError from error


def _process_chart(project, path):
    path.write_text(json.dumps({"record_id": "007", "text": _read_text(path)}))
    import_table(project, path, TableImportOptions())
    clean_and_index(project)
    _search_terms(project, ["tremor", "risperidone"])
    find_identifiers(project, project.clean_directory)


def _search_terms(project, terms):
    with open_search_session(project) as searcher:
        for question in parse_queries(terms):
            for term in question.terms:
                searcher.find_mentions(resolve_term(searcher.catalog, term), exhaustive=True)
        for record in searcher.index.records:
            build_timeline_rows(searcher, AnswerRowBuilder(searcher, RecordIdMap(project)), record)


def _read_manifest(project, path):
    list_entries(
        project, DocumentSource(0, "files", path.parent, msgspec.json.encode(FileSourceOptions(str(path))).decode(), "")
    )


def _load_aliases(project, path):
    project.lexicons_directory.mkdir(exist_ok=True)
    shutil.copy(path, project.aliases_path)
    _search_terms(project, ["tremor"])


def _load_settings(project, path):
    shutil.copy(path, project.settings_path)
    with closing(Project(project.root)) as reloaded:
        find_pending_changes(reloaded)
        clean_and_index(reloaded)


def _load_models(project, path):
    import_models(project, path)
    with open_search_session(project) as searcher:
        list(LabelPredictor(Corpus(project, searcher)).iter_predictions())


def _handle_request(project, path):
    with closing(ReviewController(project, "reader", 0.95)) as controller:
        study_code = next(iter(RecordIdMap(project).records))
        request = decode_request(path.read_bytes().replace(b"$", study_code.encode()), ReviewRequest)
        for action in controller.actions:
            with suppress(ClinieError):
                controller.handle_request(action, request)


def _load_roster(project, path):
    import_roster(project, path)
    clean_and_index(project)


def _load_outcomes(project, path):
    read_outcomes(path, RecordIdMap(project), (), None)


def _search_terms_file(project, path):
    _search_terms(project, read_phrase_list(path, ["term"])[:9])


def _import_notes(project, path):
    import_table(project, path, TableImportOptions())


_NOTES = [("record_id", "date", "text"), ("007", "31/01/2024", "Has a tremor."), ("8", "2024-02-01", "No tremor.")]
_CSV = "".join(",".join(row) + "\r\n" for row in _NOTES)
_DOCX_XML = (
    '<w:document xmlns:w="w"><w:p><w:t>Date: 3 May 2024</w:t><w:sym w:char="F0FE"/><w:br w:type="page"/></w:p><w:tr>'
    '<w:tc><w:ddList><w:result w:val="0"/><w:listEntry w:val="Yes"/></w:ddList></w:tc></w:tr></w:document>'
)
_CHART = (
    "Name: Quill, Ada  DOB: 03/04/1961  MRN 4471-220\nSeen 3 May 2024 by Dr. O. Marsh, 12 Elm Road, Guelph N1H 2T3, "
    "(519) 555-0142, ada@example.org. Age 93.\nFamily history: tremor (ET)\n[x] tremor [ ] rash\n" + NOTE[:110]
)
_SHEET = 'record_id,category,label,reviewed\n007,event,"tremor, rash; cough (dry)",yes\n8,,none,1\n'
_REQUEST = {"label": "tremor", "category": "event", "code": "$", "page": 0, "text": "tremor", "near": 1}
_PUBMED = "<PubmedArticle><AbstractText>A <i>fine</i> tremor</AbstractText></PubmedArticle>"
_TOML = 'format = 1\nlanguage = "en"\n[reading]\nrecord_patterns = ["(\\\\d+)"]\npage_seconds = 9\n'

# Values: (file name, content or None if `prepare_inputs` writes the file, parsing function).
PARSERS = {
    "csv": ("notes.csv", _CSV, _import_notes),
    "gzip": ("notes.csv.gz", gzip.compress(_CSV.encode(), mtime=0), _import_notes),
    "jsonl": (
        "notes.jsonl",
        "\n".join(json.dumps(dict(zip(_NOTES[0], r, strict=True))) for r in _NOTES[1:]),
        _import_notes,
    ),
    "xlsx": ("notes.xlsx", None, _import_notes),
    "parquet": ("notes.parquet", None, _import_notes),
    "date": ("date.txt", "Wed, 3rd of May 2024 at 10:15", lambda _, path: parse_date_candidates(_read_text(path))),
    "text": ("a.txt", f"Guelph, 3 May 2024\nBorn: \nDate: 03/04/2024\n{NOTE[:60]}", _read_document),
    "html": (
        "a.html",
        '<meta charset="utf-8"><p>No <b>rash<td><input value=a><img src="data:image/png;base64,AA">',
        _read_document,
    ),
    "rtf": (
        "a.rtf",
        r"{\rtf1\ansi{\header Clinic\par}Pati\'ebnt\u233?\cell\page{\pict\pngblip\picw1 00ff}}",
        _read_document,
    ),
    "docx": ("a.docx", build_zip({"word/document.xml": _DOCX_XML}), _read_document),
    "pdf": ("a.pdf", build_pdf(NOTE[:110], pageCompression=0), _read_document),
    "long sheet": ("labels.csv", _SHEET, import_labels),
    "wide sheet": ("labels.csv", "id,event: tremor,drugs\n7,1,lithium\n8.0,0,\n", import_labels),
    "roster": ("roster.csv", "id,firstName,phone,dob\n007,Ada,555-0142,1961-04-03\n", _load_roster),
    "manifest": ("files.csv", "file,record_id,date\nscans\\a.pdf,007,31/01/2024\n", _read_manifest),
    "outcomes": ("outcomes.csv", "id,outcome,date\n007,1,2024-03-01\n8,0,\n", _load_outcomes),
    "aliases": ("aliases.tsv", "# source: us\nevent\ttremor\t0.9\tshaky/shaking hands|@rigor\n", _load_aliases),
    "terms": ("terms.txt", "tremor AND NOT rash\nlithium\n", _search_terms_file),
    "settings": ("settings.toml", _TOML, _load_settings),
    "mimic": ("NOTEEVENTS.csv", 'ROW_ID,ISERROR,TEXT\n1,,"Seen [**2101-1-2**] by ___.\nNo tremor."\n', add_supplement),
    "pubmed": ("pubmed.xml", _PUBMED, lambda _, path: count_file_words((path, None))),
    "counts": ("words.csv", "word;count\ntremor;1.200\nrash;3e2\n", lambda _, path: count_file_words((path, None))),
    "models": ("models.zip", None, _load_models),
    "review": ("request.json", json.dumps(_REQUEST), _handle_request),
    "chart": ("chart.jsonl", _CHART, _process_chart),
    "dutch": (
        "brief.txt",
        "Dhr. J. de Vries, geb. 3-4-1961, Kerkstraat 12, 1234 AB Utrecht, BSN 111222333. Geen tremor.",
        lambda _, path: clean_text(_read_text(path), "nl"),
    ),
    **{name: (name, files[name], import_vocabulary) for name, files in VOCABULARY_FILES.items()},
}


def prepare_inputs(directory):
    """Create a small trained project in `directory`, and the binary inputs that a library must write."""
    import pyarrow.parquet

    study = Study.create(directory / "study").load({"007": "Has a tremor.", "8": "No tremor."})
    study.run("labels", "import", study.write_table("labels.csv", [("id", "event"), ("007", "tremor"), ("8", "")]))
    study.run("train")
    study.run("models", "export", directory / "models.zip")
    write_xlsx(directory / "notes.xlsx", {"Notes": _NOTES})
    table = pyarrow.table(list(zip(*_NOTES[1:], strict=True)), names=_NOTES[0])
    pyarrow.parquet.write_table(table, directory / "notes.parquet")


class _CpuTimeout(BaseException):
    pass


def _raise_cpu_timeout(*_):
    raise _CpuTimeout


def _run_trial(directory, parser, seed):
    """Run one input in a worker and return the failure, or None. With `seed` None it is unmutated and must parse."""
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    name, content, parse_input = PARSERS[parser]
    content = content.encode() if isinstance(content, str) else content or (directory / name).read_bytes()
    shutil.rmtree(trial_directory := directory / "trial", ignore_errors=True)
    shutil.copytree(directory / "study", trial_directory / "study")
    for companion_name, text in VOCABULARY_FILES.get(name, {}).items():
        (trial_directory / companion_name).write_text(text)
    (trial_directory / name).write_bytes(
        content if seed is None else mutate_content(content, random.Random(f"{parser} {seed}"))
    )
    signal.signal(signal.SIGPROF, _raise_cpu_timeout)
    signal.setitimer(signal.ITIMER_PROF, 0 if seed is None else MAX_CPU_SECONDS)
    try:
        with closing(Project(trial_directory / "study")) as project, suppress(*[ClinieError] * (seed is not None)):
            parse_input(project, trial_directory / name)
    except BaseException as error:
        clinie_frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if "clinie" in Path(frame.filename).parts
        ]
        return (
            f"{type(error).__name__} at "
            f"{' < '.join(f'{Path(f.filename).name}:{f.lineno}' for f in clinie_frames[:-3:-1])}"
        )
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def collect_failures(executor, directory, parser, seeds):
    """Return the failing `seeds`, grouped by failure description."""
    seeds_by_failure = {}
    for seed in None, *seeds:
        try:
            failure = executor.submit(_run_trial, directory, parser, seed).result()
        except WorkerLostError as error:
            failure = str(error)
        if failure:
            seeds_by_failure.setdefault(failure, []).append(seed)
    return seeds_by_failure


def main(rounds, *parsers):
    with tempfile.TemporaryDirectory() as temporary_directory, open_executor(1, 60) as pool:
        prepare_inputs(Path(temporary_directory))
        for parser in parsers or PARSERS:
            print(
                parser,
                collect_failures(pool, Path(temporary_directory), parser, range(int(rounds))) or "no fault",
                flush=True,
            )


if __name__ == "__main__":
    import fuzz  # Workers must find the functions under this module name, not `__main__`.

    fuzz.main(*sys.argv[1:])
