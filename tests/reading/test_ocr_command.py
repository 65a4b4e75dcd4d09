"""End-to-end tests of `clinie ocr`."""

import multiprocessing
import shutil
from contextlib import closing

import numpy as np
import pytest
from document_factory import NOTE, build_pdf, compute_word_recall, draw_image, encode_image, render_page

from clinie.common.errors import InputError
from clinie.reading.engine_checks import require_engine
from clinie.reading.options import ReadingOptions
from clinie.reading.rendering import render_page_image
from clinie.reading.settings import ReadingSettings
from clinie.reading.sources import find_pending_changes, read_files, refresh_sources
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project


def get_page_rows(study, *columns):
    rows = study.rows("show", "--stage", "ocr")
    return [tuple(row[column] for column in columns or ("record_id", "text")) for row in rows]


@pytest.fixture
def project(study):
    with closing(Project.find(study.root)) as project:
        yield project


def test_every_file_is_reported_and_failures_are_isolated(study, document_writer, project):
    document_writer("P-1/2024/note.pdf", build_pdf(NOTE, ""))
    document_writer("P-1/voice.mp3", b"ID3")
    document_writer("P-1/Thumbs.db", b"x")
    document_writer("P-2.pdf", b"%PDF-1.4 cut short")
    document_writer("P-3.png", encode_image(render_page()))
    stderr = study.run("ocr", status=3).stderr
    assert "P-1: voice.mp3 p. 1 failed: this kind of file is not supported" in stderr
    assert get_page_rows(study, "record_id", "document", "page", "kind") == [
        ("P-1", "2024/note.pdf", 1, "typed"),
        ("P-1", "2024/note.pdf", 2, "blank"),
        ("P-1", "voice.mp3", 1, "failed"),
        ("P-2", "P-2.pdf", 1, "failed"),
        ("P-3", "P-3.png", 1, "scanned"),
    ]
    assert PageStore(project).count_pages_by_kind() == {"typed": 1, "blank": 1, "failed": 2, "scanned": 1}
    assert "voice.mp3" in study.run("ocr", status=3).stderr


def test_status_and_query_report_unread_pages(study, document_writer):
    document_writer("P-1/note.txt", "She takes lithium.")
    document_writer("P-2/note.txt", "He is well.")
    document_writer("P-2/letter.pdf", b"%PDF-1.4 cut short")
    study.run("ocr", status=3)
    study.run("clean")
    assert "letter.pdf" in study.run("status").stdout
    completed = study.run("query", "lithium")
    assert "P-2" in completed.stdout + completed.stderr


def test_second_run_reads_only_changed_files(study, document_writer, project):
    for name in "A/same.txt", "A/edited.txt", "A/moved.txt", "B/removed.txt":
        document_writer(name, f"Text of {name}")
    assert find_pending_changes(project).new == 4
    study.run("ocr")
    assert not find_pending_changes(project)
    assert "nothing new to read" in study.run("ocr").stderr
    document_writer("A/edited.txt", "Another text altogether")
    (study.root / "documents/C").mkdir()
    (study.root / "documents/A/moved.txt").rename(study.root / "documents/C/moved.txt")
    shutil.rmtree(study.root / "documents/B")
    pending = find_pending_changes(project)
    assert (pending.new, pending.changed, pending.deleted) == (1, 1, 2)
    assert refresh_sources(project)[0].pages == {"typed": 1}
    assert get_page_rows(study) == [
        ("A", "Another text altogether"),
        ("A", "Text of A/same.txt"),
        ("C", "Text of A/moved.txt"),
    ]
    assert not any(b"removed.txt" in path.read_bytes() for path in _close_and_list_files(project))


def _close_and_list_files(project):
    project.close()
    return [path for path in project.root.rglob("*") if path.is_file()]


def test_duplicate_is_read_once_and_survives_deletion_of_original(study, document_writer):
    original = document_writer("A/a.txt", "Sleeps well")
    document_writer("A/copy.txt", "Sleeps well")
    document_writer("B/a.txt", "Sleeps well")
    assert "1 duplicate" in study.run("ocr").stderr
    original.unlink()
    study.run("ocr")
    assert get_page_rows(study, "record_id", "document") == [("A", "copy.txt"), ("B", "a.txt")]


def test_unreachable_source_keeps_pages_until_removed(study, tmp_path, project):
    drive = tmp_path / "drive"
    drive.mkdir()
    (drive / "A.txt").write_text("Sleeps well")
    study.run("ocr", drive)
    shutil.rmtree(drive)
    assert "cannot be reached" in study.run("ocr").stderr
    assert get_page_rows(study) == [("A", "Sleeps well")]
    study.run("ocr", "--remove", drive)
    assert PageStore(project).count_documents() == 0


def test_patterns_and_manifest_assign_records_and_dates(study, document_writer):
    document_writer("batch/P-4_consult.txt", "Date: 2024-03-04\nOne\fTwo\fDate: 2024-05-06")
    document_writer("batch/scan7.txt", "Date: 2024-03-04")
    document_writer("stray.txt", "Nothing")
    study.configure("reading", r"record_patterns = ['(P-\d+)_']")
    manifest = study.write_table("files.csv", [("File name", "MRN", "Date"), ("SCAN7.txt", "007", "31/01/2020")])
    assert "stray.txt" in study.run("ocr", "--manifest", manifest).stderr
    assert get_page_rows(study, "record_id", "date") == [
        ("007", "2020-01-31"),
        ("P-4", "2024-03-04"),
        ("P-4", "2024-03-04"),
        ("P-4", "2024-05-06"),
        ("stray", None),
    ]


def test_manifest_rejects_ambiguous_file_name(study, document_writer):
    document_writer("monday/scan1.txt", "One")
    document_writer("tuesday/scan1.txt", "Two")
    manifest = study.write_table("files.csv", [("file", "record_id"), ("scan1.txt", "P-1")])
    assert (
        '"scan1.txt" matches files in several directories' in study.run("ocr", "--manifest", manifest, status=2).stderr
    )


def test_ambiguous_date_requires_date_order_setting(study, document_writer):
    document_writer("A.txt", "Date: 03/04/2024")
    assert "date_order" in study.run("ocr").stderr
    assert get_page_rows(study, "date") == [(None,)]
    study.configure("reading", 'date_order = "dmy"')
    study.run("ocr")
    assert get_page_rows(study, "date") == [("2024-04-03",)]


def test_password_opens_file_and_is_not_stored(study, document_writer, project):
    document_writer("A.pdf", build_pdf(NOTE, encrypt="open sesame"))
    assert "password" in study.run("ocr", status=3).stderr
    study.run("ocr", "--ask-password", stdin="open sesame\n")
    study.run("ocr")
    assert get_page_rows(study) == [("A", NOTE)]
    assert not any(b"open sesame" in path.read_bytes() for path in _close_and_list_files(project))


def test_killed_worker_fails_one_page_and_retry_reads_it(document_writer, project):
    document_writer("A.pdf", build_pdf(NOTE, lambda canvas: draw_image(canvas, render_page()), NOTE))

    def kill_workers_during_ocr(items, description, total):
        for index, item in enumerate(items):
            if description == "Reading pages" and index == 0:
                for worker in multiprocessing.active_children():
                    worker.join(0.1)
                    worker.kill()
            yield item

    report = read_files(project, jobs=1, progress=kill_workers_during_ocr)
    assert report.pages == {"typed": 2, "failed": 1}
    assert [(problem.page, problem.reason) for problem in report.problems] == [
        (2, "a worker crashed or ran out of memory")
    ]
    assert read_files(project, retry=True).pages == {"scanned": 1}


def test_page_timeout_fails_page(study, document_writer):
    document_writer("A.png", encode_image(render_page()))
    study.configure("reading", "page_seconds = 0.01")
    assert "stopped after 0.01 seconds" in study.run("ocr", status=3).stderr


def test_interrupted_run_lists_unread_pages_and_resumes(document_writer, project):
    document_writer("A.txt", "One\fTwo\fThree")

    def raise_interrupt(items, description, total):
        for item in items:
            yield item
            if description == "Reading pages":
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read_files(project, progress=raise_interrupt)
    assert len(PageStore(project).get_problems()) == find_pending_changes(project).pages == 2
    assert read_files(project).pages == {"typed": 2}


def test_word_boxes_align_with_image_of_rotated_page(document_writer, project):
    path = document_writer("A.png", encode_image(render_page().rotate(93, expand=True, fillcolor=255)))
    read_files(project)
    image = np.array(render_page_image(project, "D1", 1))
    dark_pixel_count = (image < 128).sum()
    for box in PageStore(project).get_word_boxes("D1", 1).words:
        image[box.top : box.bottom, box.left : box.right] = 255
    assert (image < 128).sum() < 0.05 * dark_pixel_count
    path.write_bytes(encode_image(render_page("Another page")))
    assert render_page_image(project, "D1", 1) is None


@pytest.mark.skipif(not (shutil.which("tesseract") and shutil.which("pdftoppm")), reason="needs Tesseract and Poppler")
def test_system_engine_does_not_use_shared_temp_directory(study, document_writer, tmp_path, monkeypatch):
    system_temp_directory = tmp_path / "temp"
    system_temp_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(system_temp_directory))
    modified_time = system_temp_directory.stat().st_mtime_ns
    document_writer("A.pdf", build_pdf(lambda canvas: draw_image(canvas, render_page())))
    study.configure("reading", 'engine = "system"')
    study.run("ocr")
    assert system_temp_directory.stat().st_mtime_ns == modified_time
    assert compute_word_recall(get_page_rows(study)[0][1]) > 0.97


@pytest.mark.parametrize(
    ("setting", "arguments", "message"),
    [
        ("", ["nowhere"], "There is no file or directory nowhere"),
        ("", [], "There are no files in"),
        ("record_patterns = ['P-(']", [], "record pattern"),
        ('languages = ["xyz"]', [], "Tesseract's data for xyz"),
        ('text_encoding = "klingon"', [], "no encoding"),
    ],
)
def test_invalid_usage_prints_one_line_error(study, setting, arguments, message):
    study.configure("reading", setting)
    [line] = study.run("ocr", *arguments, status=2).stderr.splitlines()
    assert message in line


def test_missing_engine_is_reported_before_reading(monkeypatch):
    monkeypatch.setattr("clinie.reading.engine_checks.find_spec", lambda name: None)
    with pytest.raises(InputError, match="need tesserocr"):
        require_engine(ReadingOptions("en", ReadingSettings(engine="libtesseract")))
