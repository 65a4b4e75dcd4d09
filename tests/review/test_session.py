import shutil
import socket
import sys
from contextlib import closing

import openpyxl
import pytest
from review_client import start_review_server

from clinie.cleaning.stage import list_stale_records
from clinie.labels.project_labels import load_project_labels
from clinie.review.server import create_redirect_file
from clinie.storage.project import Project
from clinie.storage.review_store import forget_reviews
from clinie.terminology.catalog import ConceptCatalog


def get_positive_sources(study, *command):
    return {row["record_id"]: row["source"] for row in study.rows(*command)}


def open_record(client, record_id, term="sedation"):
    view = client.post_action("search", text=term)
    return client.post_action(
        "show", view, code=next(study_code for study_code, name in view["upcoming"] if name == record_id), page=None
    )


def read_public_bytes(study):
    files = (path for path in study.root.rglob("*") if path.is_file() and "private" not in path.parts)
    return b"".join(path.read_bytes() for path in files if path.name != "concepts.sqlite")


def test_decisions_override_text_and_model_and_persist(loaded_study):
    with start_review_server(loaded_study.root, "Quillfeather") as client:
        view = client.post_action("note", open_record(client, "P-2"), text="Ask Zybrowski")
        assert view["item"]["notes"] == [["Quillfeather", "Ask Zybrowski"]]
        client.post_action("decide", view, reply="no")
        client.post_action("mark", open_record(client, "P-4"), text="slumps over at the")
        client.post_action("decide", open_record(client, "P-3"), reply="yes")
        assert client.post_action("undo")["item"]["record"] == "P-3"
    with (loaded_study.root / "labels/decisions.jsonl").open("a") as log:
        log.write('{"id":"cut sho')
    loaded_study.run("mask", "always", "lighthouse annex")
    loaded_study.run("clean")
    loaded_study.run("train")
    assert get_positive_sources(loaded_study, "query", "Sedation") == {"P-1": "model", "P-4": "review"}
    assert get_positive_sources(loaded_study, "query", "Sedation", "--source", "text") == {"P-1": "text", "P-2": "text"}
    assert get_positive_sources(loaded_study, "predict") == {"P-1": "model", "P-4": "review"}
    assert [row["match"] for row in loaded_study.rows("predict") if row["record_id"] == "P-4"] == ["slumps over at the"]
    assert loaded_study.rows("timeline", "P-2") == []
    assert [row["status"] for row in loaded_study.rows("timeline", "P-2", "--all")] == ["rejected"]
    assert loaded_study.rows("labels", "check") == []
    assert b"Zybrowski" not in (public_bytes := read_public_bytes(loaded_study))
    assert b"Quillfeather" not in public_bytes
    with start_review_server(loaded_study.root, "quillfeather") as client:
        assert client.post_action("decide", open_record(client, "P-1"), reply="yes")["sizes"]["mine"] == 3
    assert get_positive_sources(loaded_study, "query", "sedation") == {"P-1": "review", "P-4": "review"}


def test_decisions_merge_with_later_sheet_and_are_excluded_from_testing(loaded_study):
    with start_review_server(loaded_study.root) as client:
        erased_view = client.post_action("note", open_record(client, "P-1"), text="to be erased")
        client.post_action("decide", erased_view, reply="yes")
        client.post_action("decide", open_record(client, "P-3"), reply="yes")
        client.post_action("draw", open_record(client, "P-2", "tremor"))
    rows = [("record_id", "category", "label"), ("P-2", "adverse", "Sedation"), ("P-3", "", "")]
    loaded_study.run("labels", "import", loaded_study.write_table("labels.csv", rows))
    with closing(Project(loaded_study.root)) as project, closing(ConceptCatalog(project)) as catalog:
        [label], study_code = load_project_labels(project, catalog), erased_view["item"]["code"]
        assert (label.key.name, len(label.positives), label.actively_sampled) == ("Sedation", 3, {study_code})
        forget_reviews(project, study_code)
        assert len(load_project_labels(project, catalog)[0].positives) == 2
    assert study_code not in (loaded_study.root / "labels/decisions.jsonl").read_text()
    assert "erased" not in (loaded_study.root / "private/remarks.jsonl").read_text()


def test_reviewers_are_blinded_until_disagreement(loaded_study):
    with (
        start_review_server(loaded_study.root, "first") as first,
        start_review_server(loaded_study.root, "second") as second,
    ):
        for record_id, reply in ("P-1", "yes"), ("P-2", "yes"), ("P-3", "no"), ("P-5", "no"):
            first.post_action(
                "decide", first.post_action("note", open_record(first, record_id), text="a hint"), reply=reply
            )
        view = second.post_action("show", second.post_action("search", text="sedation"), queue="second", code="")
        while item := view["item"]:
            assert item["answers"] == item["notes"] == []
            assert "probability" not in item
            view = second.post_action("decide", view, reply="yes" if item["record"] == "P-1" else "no")
        assert [(pair["items"], pair["agreed"], pair["kappa"]) for pair in view["agreement"]] == [(4, 3, 0.5)]
        view = first.post_action("show", view, queue="disagreements")
        assert (view["item"]["record"], view["item"]["answers"]) == ("P-2", [["first", "yes"], ["second", "no"]])
        assert get_positive_sources(loaded_study, "query", "sedation")["P-2"] == "text"
        view = first.post_action("decide", view, reply="no")
        assert (view["item"], view["agreement"][0]["kappa"]) == (None, 0.5)
    assert get_positive_sources(loaded_study, "query", "sedation") == {"P-1": "review"}


def test_audit_sample_bounds_recall_and_cannot_be_redrawn(loaded_study):
    with start_review_server(loaded_study.root) as client:
        view = client.post_action("draw", client.post_action("decide", open_record(client, "P-1"), reply="yes"))
        assert (view["audit"]["pool"], view["audit"]["recall"], view["audit"]["more"]) == (4, 1 / 5, 4)
        assert "still covers" in client.post_action("draw", view, status=400)["error"]
        while view["item"]:
            view = client.post_action("decide", view, reply="yes" if view["item"]["record"] == "P-4" else "no")
        assert (view["audit"]["recall"], view["audit"]["hits"], view["audit"]["more"]) == (1, 1, 0)
        loaded_study.run("export", "--to", "methods", "methods.txt")
        assert (
            "random sample of 4 of the 4 records called negative held 1"
            in (loaded_study.root / "methods.txt").read_text()
        )
        view = client.post_action("reject", open_record(client, "P-2"), text="groggy")
        assert (view["item"]["called"], view["audit"]["outside"], view["audit"]["recall"]) == (False, 1, 2 / 3)


def test_masked_and_transcribed_text_is_cleaned(study):
    (study.root / "documents/P-1").mkdir()
    (study.root / "documents/P-1/note.txt").write_text("Seen in the lighthouse annex. No sedation.")
    (study.root / "documents/P-1/torn.pdf").write_bytes(b"%PDF-1.4 torn")
    study.run("run", status=3)
    with start_review_server(study.root) as client:
        view = client.post_action("mask", client.post_action("search", text="sedation"), text="lighthouse annex")
        assert "lighthouse" not in view["item"]["text"]
        assert "masked" in client.post_action("search", text="lighthouse annex", status=400)["error"]
        view = client.post_action("show", view, queue="pages", code="")
        assert view["item"]["reason"]
        while view["item"]:
            view = client.post_action("type_in", view, text="Dr. Ottoline Zybrowski notes a tremor.")
    study.configure("reading", "second_reader = false")
    study.run("ocr", "--retry", status=None)
    study.run("clean")
    assert [(row["record_id"], row["unread_pages"]) for row in study.rows("query", "tremor")] == [("P-1", 0)]
    assert b"Zybrowski" not in read_public_bytes(study)


def test_mask_recleans_matching_records_and_export_recleans_rest(study):
    study.load(
        {
            "P-1": "Sedation at the lighthouse annex.",
            "P-2": "Annex. Sedation at the Lighthouse annex.",
            "P-3": "No sedation.",
        }
    )
    with start_review_server(study.root) as client:
        client.post_action("mask", open_record(client, "P-1"), text="lighthouse annex")
        assert not any(b"ighthouse" in path.read_bytes() for path in (study.root / "clean").iterdir())
        assert len(list_stale_records(Project(study.root))) == 1
        client.post_action("decide", open_record(client, "P-1"), reply="yes")
        study.run("mask", "always", "no sedation")
        client.post_action("export")
    evidence = openpyxl.load_workbook(study.root / "reports/results.xlsx")["Evidence"]
    assert "No sedation" not in str(list(evidence.values))
    assert list_stale_records(Project(study.root)) == []


def test_score_cache_is_reused_until_text_or_model_changes(loaded_study):
    def export_evidence():
        loaded_study.run("export", "--to", "csv", "../out")
        return (loaded_study.root.parent / "out/evidence.csv").read_text("utf-8-sig")

    loaded_study.run("train", "--label", "sedation")
    first, cache_path = export_evidence(), Project(loaded_study.root).scores_path
    modified_time = cache_path.stat().st_mtime_ns
    assert (export_evidence(), cache_path.stat().st_mtime_ns) == (first, modified_time)
    assert first.count("predicted") == 2
    cache_path.write_bytes(cache_path.read_bytes()[:50])
    assert export_evidence() == first
    with start_review_server(loaded_study.root) as client:
        assert client.post_action("mask", open_record(client, "P-1"), text="groggy")["label"]["waiting"] == 1
    assert export_evidence().count("predicted") == 1
    loaded_study.run("aliases", "add", "sedation", "slumps over")
    assert export_evidence().count("predicted") == 2


def test_browser_redirect_file_is_private_and_removed(tmp_path):
    with create_redirect_file("http://127.0.0.1:1/?token=secret", tmp_path) as url:
        (page,) = tmp_path.glob("*/*.html")
        assert (url, "token=secret" in page.read_text()) == (page.as_uri(), True)
        assert sys.platform == "win32" or not page.parent.stat().st_mode & 0o077
    assert not list(tmp_path.iterdir())


def test_project_without_private_directory_is_reviewed_by_study_code(loaded_study):
    shutil.rmtree(loaded_study.root / "private")
    with start_review_server(loaded_study.root) as client:
        view = client.post_action("search", text="sedation")
        assert (view["label"]["confirmed"], view["label"]["waiting"]) == (0, 2)
        assert (view["item"]["record"], view["item"]["scan"]) == (view["item"]["code"], None)
        assert "no private/" in client.post_action("mask", view, text="since", status=400)["error"]
        client.post_action("decide", view, reply="no")
    assert len(loaded_study.rows("query", "sedation")) == 1


@pytest.fixture(scope="module")
def client(template_study, tmp_path_factory):
    with start_review_server(
        shutil.copytree(template_study.root, tmp_path_factory.mktemp("served") / "ward")
    ) as client:
        yield client


@pytest.mark.parametrize(("method", "path"), [("GET", "/"), ("GET", "/page/views.js"), ("POST", "/do/labels")])
def test_server_checks_token_host_and_origin_and_disables_caching(client, method, path):
    token = {"X-Token": client.token}
    assert client.url.startswith("http://127.0.0.1:")
    for headers, status in (
        (token, 200),
        ({}, 403),
        ({"X-Token": "é"}, 403),
        (token | {"Host": "other.invalid"}, 403),
        (token | {"Origin": "http://other.invalid"}, 403),
        (token | {"Origin": "null"}, 403),
    ):
        response, _ = client.send_request(method, path, "{}", headers)
        assert (response.status, response.headers["Cache-Control"]) == (status, "no-store")


@pytest.mark.parametrize(
    ("action", "request_fields", "message"),
    [
        ("search", {"text": " "}, "empty"),
        ("search", {"text": "?!"}, "no letters"),
        ("search", {"text": "rash AND"}, "lacks a term"),
        ("decide", {"label": "rash", "code": "../x"}, "no longer"),
        ("decide", {"label": "rash", "reply": "maybe"}, "reply"),
        ("draw", {}, "Choose a label"),
        ("undo", {}, "no decision"),
    ],
)
def test_invalid_request_returns_400_with_message(client, action, request_fields, message):
    assert message in client.post_action(action, status=400, **request_fields)["error"]


def test_port_in_use_is_reported(loaded_study):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "in use" in loaded_study.run("review", "--port", listener.getsockname()[1], status=2).stderr
