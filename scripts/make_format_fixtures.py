"""Write the compatibility fixtures of a project format, using a released `clinie` executable.

    python scripts/make_format_fixtures.py /path/to/release/bin/clinie --format-version 1

The executable needs gensim and torch. Each fixture has `project/`, the directory that the release wrote, and
`expected/`, the release's CSV output for it. Every patient is fictional.

The seed determines the notes, labels and training. Study codes, date offsets and the review sample come from
clinie's own `secrets` calls, so two runs differ: an existing fixture is never overwritten.
"""

import argparse
import csv
import datetime
import http.client
import io
import json
import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
SEED = 1
RECORD_COUNT = 44
LABELLED_RECORD_COUNT = 36
MINIMUM_SPLIT_FEATURE_COUNT = 12
SOURCE_MTIME_NS = 1_700_000_000 * 10**9
"""clinie detects a changed source file by size and mtime. Git stores no mtime, so the tests restore this one."""

MARKED_RECORD, REJECTED_RECORD, UNDONE_RECORD, DISPUTED_RECORD = "P-41", "P-42", "P-43", "P-44"
SCANNED_RECORD, FORGOTTEN_RECORD = "P-45", "P-46"
FORGOTTEN_NAME = "Ombrelune Vexworthy"
ROSTER_NAME = "Quorvath Zimbleton"
REVIEWERS = "Ysolde Fennimark", "Tancred Ollowby"

type ReviewClient = Callable[..., dict[str, Any]]


@dataclass(frozen=True)
class FixtureSpec:
    name: str
    language: str
    labels: dict[str, Sequence[str]]
    """Surface forms by `category:name`. The first label is the reviewed one, and the second has a merged spelling."""
    templates: Sequence[tuple[float, str]]
    """The probability that a record with this sentence is labelled positive, and the sentence."""
    header: str
    filler_sentences: Sequence[str]
    outcome_sentence: str
    review_notes: dict[str, str]
    marked_passage: str
    word_before_mark: str
    """The tests mask it, which changes the offset of `marked_passage`."""
    reviewer_note: str
    letter: str
    always_masked: str
    never_masked: str
    merged_spelling: str
    unmerged_label: tuple[str, str]
    """A spelling that is kept separate, and the label that it would merge into."""
    added_alias: tuple[str, str]
    removed_alias: tuple[str, str]
    query_terms: Sequence[str]
    published_models: dict[str, Sequence[str]]
    """Options of `clinie train`, by label."""
    outcome_options: Sequence[str]
    scan_path: str | None = None


ENGLISH = FixtureSpec(
    name="english",
    language="en",
    labels={
        "event:sedation": ("sedation", "drowsiness", "somnolence"),
        "event:tremor": ("tremor", "hand tremor", "shaking"),
        "event:weight gain": ("weight gain", "increased weight"),
        "condition:depression": ("depression", "major depression", "low mood"),
        "medication:risperidone": ("risperidone", "Risperdal"),
        "medication:lithium": ("lithium", "lithium carbonate"),
        "condition:asthma": ("asthma",),
        "event:insomnia": ("insomnia",),
    },
    templates=(
        (0.9, "Has had {} since the last visit."),
        (0.8, "The {} continues."),
        (0.3, "The intake form lists {} among other items copied from an older chart."),
        (0.6, "History of {}."),
        (0.5, "Possible {}."),
        (0.2, "Denies {}."),
        (0.1, "Her mother had {}."),
        (0.35, "We discussed {} at length."),
    ),
    header="Patient: {name}. Phone: 905-555-01{number:02}.",
    filler_sentences=("Walks daily.", "Takes metformin 500 mg daily.", "Reports nausea.", "Denies headache."),
    outcome_sentence="Was agitated and refused food.",
    review_notes={
        MARKED_RECORD: "Seen with Dr. Halvard Brimsgate today. She slumps over at the table. Eats well.",
        REJECTED_RECORD: "Reports sedation since the increase.",
        UNDONE_RECORD: "Reports sedation every morning. Reports dizziness.",
        DISPUTED_RECORD: "Possible sedation.",
    },
    marked_passage="slumps over at the table",
    word_before_mark="today",
    reviewer_note="Confirmed with the ward log.",
    letter=f"Date: 4 March 2021\n\n{ROSTER_NAME} was seen in the lighthouse annex. She attends Larchmont Clinic.\n"
    "She was green around the gills. She felt lightheaded. She takes metformin 850 mg daily.\n",
    always_masked="lighthouse annex",
    never_masked="Larchmont Clinic",
    merged_spelling="Tremors",
    unmerged_label=("Risperdal", "medication:risperidone"),
    added_alias=("nausea", "green around the gills"),
    removed_alias=("dizziness", "lightheaded"),
    query_terms=("nausea", "dizziness", "metformin"),
    published_models={"asthma": ("--model", "lr"), "insomnia": ("--model", "rf", "--terms", "100")},
    outcome_options=(),
    scan_path="sample_docs/documents/P-002/referral-fax.tif",
)

DUTCH = FixtureSpec(
    name="dutch",
    language="nl",
    labels={
        "event:sedatie": ("sedatie", "sufheid", "slaperigheid"),
        "event:tremor": ("tremor", "trillen", "trillende handen"),
        "event:gewichtstoename": ("gewichtstoename", "toename van gewicht"),
        "condition:depressie": ("depressie", "ernstige depressie", "somberheid"),
        "medication:risperidon": ("risperidon", "Risperdal"),
        "medication:lithium": ("lithium", "lithiumcarbonaat"),
        "condition:astma": ("astma",),
        "event:slapeloosheid": ("slapeloosheid",),
    },
    templates=(
        (0.9, "Heeft {} sinds het vorige bezoek."),
        (0.8, "Nog steeds {}."),
        (0.3, "Het formulier noemt {} tussen andere punten uit een ouder dossier."),
        (0.6, "In het verleden {}."),
        (0.5, "Mogelijk {}."),
        (0.2, "Geen {}."),
        (0.1, "Haar moeder had {}."),
        (0.35, "Uitgebreid gesproken over {}."),
    ),
    header="Patiënt: {name}. Telefoon: 06-000001{number:02}.",
    filler_sentences=("Wandelt dagelijks.", "Gebruikt metformine 500 mg.", "Heeft misselijkheid.", "Geen hoofdpijn."),
    outcome_sentence="Was onrustig en weigerde eten.",
    review_notes={
        MARKED_RECORD: "Vandaag gezien met dr. Halvard Brimsgate. Zij zakt aan tafel ineen. Eet goed.",
        REJECTED_RECORD: "Heeft sedatie sinds de verhoging.",
        UNDONE_RECORD: "Heeft elke ochtend sedatie. Heeft duizeligheid.",
        DISPUTED_RECORD: "Mogelijk sedatie.",
    },
    marked_passage="zakt aan tafel ineen",
    word_before_mark="Vandaag",
    reviewer_note="Bevestigd door de coördinator.",
    letter=f"Datum: 4 maart 2021\n\n{ROSTER_NAME} is gezien in het oude koetshuis. Zij bezoekt Kliniek Lariksheuvel.\n"
    "Zij was groen om de neus. Zij was draaierig. Zij gebruikt metformine 850 mg.\n",
    always_masked="oude koetshuis",
    never_masked="Kliniek Lariksheuvel",
    merged_spelling="Tremors",
    unmerged_label=("Risperdal", "medication:risperidon"),
    added_alias=("misselijkheid", "groen om de neus"),
    removed_alias=("duizeligheid", "draaierig"),
    query_terms=("misselijkheid", "duizeligheid", "metformine"),
    published_models={
        "astma": ("--model", "svc", "--features", "word2vec"),
        "slapeloosheid": ("--model", "smp", "--terms", "40"),
    },
    outcome_options=("--model", "lr", "--candidates", "3"),
)


@dataclass(frozen=True)
class Project:
    executable: Path
    root: Path

    def run_command(self, *arguments: str | Path) -> str:
        """Return stdout. Raise RuntimeError on a nonzero exit status."""
        result = subprocess.run([self.executable, *arguments], cwd=self.root, capture_output=True, encoding="utf-8")
        if result.returncode:
            raise RuntimeError(f"clinie {arguments} exited with status {result.returncode}: {result.stderr}")
        return result.stdout

    def read_rows(self, *arguments: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.run_command(*arguments, "--format", "csv"))))

    @contextmanager
    def start_review(self, reviewer: str) -> Iterator[ReviewClient]:
        """Start the review server on loopback, and yield a function that posts an action to it."""
        command = [self.executable, "review", "--no-browser", "--reviewer", reviewer]
        with subprocess.Popen(command, cwd=self.root, stdout=subprocess.PIPE, text=True) as process:
            try:
                url = urlsplit(process.stdout.readline().strip())
                headers = {"X-Token": parse_qs(url.query)["token"][0]}

                def post_action(action: str, **body: object) -> dict[str, Any]:
                    with closing(http.client.HTTPConnection(url.netloc, timeout=120)) as connection:
                        connection.request("POST", f"/do/{action}", json.dumps(body), headers)
                        response = connection.getresponse()
                        content = json.load(response)
                    if response.status != 200:
                        raise RuntimeError(f"POST /do/{action} returned status {response.status}: {content}")
                    return content

                yield post_action
            finally:
                process.terminate()


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def generate_tables(spec: FixtureSpec) -> dict[str, list[Sequence[object]]]:
    """Generate notes, labels and outcomes. Labels are noisy, so that the boosted trees split on many features."""
    generator = random.Random(SEED)
    notes: list[Sequence[object]] = [("record_id", "date", "text")]
    labels: list[Sequence[object]] = [("record_id", "category", "label")]
    outcomes: list[Sequence[object]] = [("record_id", "outcome", "date")]
    first_date = datetime.date(2021, 1, 13)
    for number in range(1, RECORD_COUNT + 1):
        record_id, date = f"P-{number:02}", first_date + datetime.timedelta(days=5 * number)
        if record_id in spec.review_notes:
            notes.append((record_id, date, spec.review_notes[record_id]))
            continue
        sentences, positive_labels = generator.sample(spec.filler_sentences, 2), []
        for label, surface_forms in spec.labels.items():
            mentions = generator.choices(spec.templates, k=generator.choice((0, 0, 1, 1, 1, 2)))
            sentences += [template.format(generator.choice(surface_forms)) for _, template in mentions]
            if generator.random() < max((probability for probability, _ in mentions), default=0.03):
                positive_labels.append(label.split(":"))
        generator.shuffle(sentences)
        is_case = number % 2 == 0
        if generator.random() < (0.97 if is_case else 0.03):
            sentences.insert(0, spec.outcome_sentence)
        given_name = generator.choice(("Elowen", "Maribel", "Sunniva", "Odalys"))
        surname = generator.choice(("Thorn", "Quill", "Marrow")) + generator.choice(("wick", "stead", "bury"))
        header, midpoint = spec.header.format(name=f"{given_name} {surname}", number=number), len(sentences) // 2
        notes.append((record_id, date, f"{header}\n{' '.join(sentences[:midpoint])}"))
        notes.append((record_id, date + datetime.timedelta(days=40), " ".join(sentences[midpoint:])))
        if number <= LABELLED_RECORD_COUNT:
            labels += [(record_id, *label) for label in positive_labels or [("", "")]]
            outcomes.append((record_id, int(is_case), date + datetime.timedelta(days=30) if is_case else ""))
    first_label, second_label = (label.split(":") for label in list(spec.labels)[:2])
    forgotten_text = f"{spec.header.format(name=FORGOTTEN_NAME, number=99)}\n{spec.review_notes[REJECTED_RECORD]}"
    notes.append((FORGOTTEN_RECORD, first_date, forgotten_text))
    labels += [
        (FORGOTTEN_RECORD, *first_label),
        ("P-02", second_label[0], spec.merged_spelling),
        ("P-03", spec.unmerged_label[1].split(":")[0], spec.unmerged_label[0]),
    ]
    return {"notes": notes, "labels": labels, "outcomes": outcomes}


def load_sources(project: Project, spec: FixtureSpec, notes: Iterable[Sequence[object]]) -> None:
    """Sources are inside the project, so that the store has only relative paths."""
    documents = project.root / "documents"
    for record_id, text in ("P-01", spec.letter), (FORGOTTEN_RECORD, spec.header.format(name=FORGOTTEN_NAME, number=9)):
        (documents / record_id).mkdir()
        (documents / record_id / "letter.txt").write_text(text, "utf-8")
    if spec.scan_path:
        (documents / SCANNED_RECORD).mkdir()
        shutil.copyfile(REPOSITORY_ROOT / spec.scan_path, documents / SCANNED_RECORD / Path(spec.scan_path).name)
    for path in write_csv(project.root / "notes.csv", notes), *documents.glob("*/*"):
        os.utime(path, ns=(SOURCE_MTIME_NS, SOURCE_MTIME_NS))
    project.run_command("import", "notes.csv")
    project.run_command("ocr", "--jobs", "1")


def record_reviews(project: Project, spec: FixtureSpec) -> None:
    category, label = next(iter(spec.labels)).split(":")
    label_fields = {"category": category, "label": label}
    with project.start_review(REVIEWERS[0]) as post_action:
        codes: dict[str, str] = {}
        while len(codes) < len(list((project.root / "clean").glob("*.jsonl"))):
            view = post_action("show", **label_fields, skipped=list(codes.values()))
            codes |= {record_id: code for code, record_id in view["upcoming"]}
        post_action("mark", **label_fields, code=codes[MARKED_RECORD], page=0, text=spec.marked_passage)
        post_action("note", **label_fields, code=codes[MARKED_RECORD], text=spec.reviewer_note)
        for record_id, reply in (
            (REJECTED_RECORD, "no"),
            (DISPUTED_RECORD, "yes"),
            (FORGOTTEN_RECORD, "yes"),
            (UNDONE_RECORD, "no"),
        ):
            post_action("decide", **label_fields, code=codes[record_id], reply=reply)
        post_action("undo")
        sampled_code = post_action("draw", **label_fields)["item"]["code"]
        post_action("decide", **label_fields, queue="sample", code=sampled_code, reply="no")
    with project.start_review(REVIEWERS[1]) as post_action:
        for record_id in REJECTED_RECORD, DISPUTED_RECORD:
            post_action("decide", **label_fields, queue="second", code=codes[record_id], reply="no")


def build_project(project: Project, spec: FixtureSpec) -> None:
    tables, input_directory = generate_tables(spec), project.root.parent
    project.root.mkdir()
    project.run_command("init", ".", "--language", spec.language)
    load_sources(project, spec, tables["notes"])
    project.run_command("mask", "always", spec.always_masked)
    project.run_command("mask", "never", spec.never_masked)
    roster = [("record_id", "name"), ("P-01", ROSTER_NAME), (FORGOTTEN_RECORD, FORGOTTEN_NAME)]
    project.run_command("mask", "roster", write_csv(input_directory / "roster.csv", roster))
    project.run_command("clean", "--jobs", "1")
    project.run_command("labels", "import", write_csv(input_directory / "labels.csv", tables["labels"]))
    project.run_command("labels", "unmerge", spec.unmerged_label[0])
    project.run_command("aliases", "add", *spec.added_alias)
    project.run_command("aliases", "remove", *spec.removed_alias)
    record_reviews(project, spec)
    project.run_command("forget", FORGOTTEN_RECORD, "--yes", "--jobs", "1")
    project.run_command("clean", "--jobs", "1")
    training_options = "--seed", str(SEED), "--jobs", "1"
    project.run_command("train", *training_options)
    for label, options in spec.published_models.items():
        project.run_command("train", "--label", label, *options, *training_options)
    outcomes_path = write_csv(input_directory / "outcomes.csv", tables["outcomes"])
    project.run_command("outcome", "train", outcomes_path, "--horizon", "7", *spec.outcome_options, *training_options)


def check_default_model(root: Path) -> None:
    """Raise AssertionError unless a permutation of the default model's features would change its output."""
    runs = json.loads((root / "models/index.json").read_bytes())["runs"]
    [run_id] = (run_id for run_id, run in runs.items() if run["model"] == "default")
    model = json.loads((root / "models/runs" / run_id / "model.json").read_bytes())
    for field, minimum_count in ("forests", MINIMUM_SPLIT_FEATURE_COUNT), ("second_forests", 3):
        assert model[field] and all(model[field]), f"{field} has a forest with no trees"
        split_features = {
            feature
            for forest in model[field]
            for features, _, left_children, *_ in forest
            for feature, left_child in zip(features, left_children, strict=True)
            if left_child >= 0
        }
        print(f"{field} split on {len(split_features)} features: {sorted(split_features)}")
        assert len(split_features) >= minimum_count, f"{field} split on fewer than {minimum_count} features"


def write_snapshots(project: Project, spec: FixtureSpec, output_directory: Path) -> None:
    """Write each command's CSV output, and a manifest of the commands and of the values that the tests look for."""
    commands = {
        "predict": ["predict", "--all", "--jobs", "1"],
        **{f"query-{term}": ["query", term, "--all"] for term in spec.query_terms},
        "labels": ["labels", "list"],
        "models": ["models", "list"],
        "aliases-added": ["aliases", "show", spec.added_alias[0]],
        "aliases-removed": ["aliases", "show", spec.removed_alias[0]],
        "masks": ["mask", "list"],
        "show-raw": ["show", "--stage", "ocr"],
        "show-clean": ["show", "--stage", "clean"],
        "reidentify": ["reidentify", "P-01"],
        "timeline": ["timeline", "P-01", "P-02", MARKED_RECORD, REJECTED_RECORD],
        "outcome": ["outcome", "predict"],
    }
    output_directory.mkdir()
    for name, arguments in commands.items():
        rows = project.read_rows(*arguments)
        assert rows, f"clinie {arguments} printed no rows"
        # The `state` column of `models list` is staleness, which depends on the version that reads the project.
        columns = [column for column in rows[0] if column != "state"]
        write_csv(output_directory / f"{name}.csv", [columns, *([row[column] for column in columns] for row in rows)])
    with (output_directory / "outcome.csv").open(encoding="utf-8", newline="") as file:
        distinct_count = len({row["probability"] for row in csv.DictReader(file)})
    assert distinct_count >= 10, f"the outcome model gives only {distinct_count} distinct probabilities"
    project.run_command("export", "--to", "csv", "--identified", output_directory / "export")
    manifest = {
        "commands": commands,
        "source_mtime_ns": SOURCE_MTIME_NS,
        "marked_passage": spec.marked_passage,
        "word_before_mark": spec.word_before_mark,
        "always_masked": spec.always_masked,
        "never_masked": spec.never_masked,
        "roster_name": ROSTER_NAME,
        "added_alias": spec.added_alias,
        "removed_alias": spec.removed_alias,
        "forgotten_record": FORGOTTEN_RECORD,
        "forgotten_name": FORGOTTEN_NAME,
    }
    (output_directory / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")


def write_fixture(executable: Path, spec: FixtureSpec, output_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary_name:
        build_directory = Path(temporary_name).resolve()
        project, fixture = Project(executable, build_directory / "project"), build_directory / "fixture"
        build_project(project, spec)
        check_default_model(project.root)
        # Opening and closing the store checkpoints its write-ahead log.
        project.run_command("status")
        assert not list(project.root.glob("private/*-wal")), "the store has an uncheckpointed write-ahead log"
        excluded = shutil.ignore_patterns("cache", "reports", "scores.msgpack", "*.lock")
        shutil.copytree(project.root, fixture / "project", ignore=excluded)
        # Snapshots come from a copy without caches, which is what the tests open.
        copy = Project(executable, shutil.copytree(fixture / "project", build_directory / "copy"))
        write_snapshots(copy, spec, fixture / "expected")
        for path in filter(Path.is_file, fixture.rglob("*")):
            for prefix in build_directory, REPOSITORY_ROOT, executable.parent:
                assert os.fsencode(prefix) not in path.read_bytes(), f"{path} contains the absolute path {prefix}"
        shutil.copytree(fixture, output_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("executable", type=Path, help="the released clinie executable")
    parser.add_argument("--format-version", type=int, required=True, help="the project format that it writes")
    parser.add_argument("--output-directory", type=Path, default=REPOSITORY_ROOT / "tests/formats")
    arguments = parser.parse_args()
    targets = {arguments.output_directory / f"{arguments.format_version}-{one.name}": one for one in (ENGLISH, DUTCH)}
    if existing := [str(path) for path in targets if path.exists()]:
        parser.error(f"fixtures already exist: {', '.join(existing)}")
    for path, spec in targets.items():
        write_fixture(arguments.executable.absolute(), spec, path)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
