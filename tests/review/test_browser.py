import shutil
from pathlib import Path

import openpyxl
import pytest
from review_client import has_chromium, launch_chromium, start_review_server, type_keys, wait_until_idle
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from clinie.review.server import create_redirect_file

pytestmark = pytest.mark.skipif(not has_chromium(), reason="needs chromium and chromedriver on the PATH")
MARKUP = "<img src=x><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as driver:
        yield driver


def get_element_text(browser, element_id):
    return browser.find_element("id", element_id).text


def test_keyboard_only_flow_from_search_to_export(loaded_study, browser):
    with start_review_server(loaded_study.root) as client, create_redirect_file(client.url, loaded_study.root) as url:
        browser.get(url)
        WebDriverWait(browser, 60).until(lambda _: browser.execute_script("return typeof isBusy === 'function'"))
        wait_until_idle(browser)
        assert "Search for" in get_element_text(browser, "empty")
        type_keys(browser, "/", "sedation\n")
        first = get_element_text(browser, "record")
        assert browser.find_element("css selector", "#text mark").text == {"P-1": "sedation", "P-2": "groggy"}[first]
        type_keys(browser, "n", "z", "c", "say no more\n")
        assert "say no more" in get_element_text(browser, "notes")
        type_keys(browser, "y")
        assert {first, get_element_text(browser, "record")} == {"P-1", "P-2"}
        type_keys(browser, "u")
        for _ in range(4):
            type_keys(browser, *(["e", "slumps over\n"] if get_element_text(browser, "record") == "P-4" else ["s"]))
        type_keys(browser, "d")
        assert "95% confidence" in get_element_text(browser, "recall")
        type_keys(browser, "x")
        assert "results.xlsx" in get_element_text(browser, "toast")
        assert browser.get_log("browser") == []
        resource_urls = browser.execute_script(
            "return performance.getEntriesByType('resource').map((entry) => entry.name)"
        )
        assert {url.split("/")[2] for url in resource_urls} == {client.url.split("/")[2]}
    workbook = openpyxl.load_workbook(loaded_study.root / "reports/results.xlsx")
    states = ["confirmed", "confirmed", "denied", "not mentioned", "only mentioned", "unsure"]
    assert sorted(state for _, state in list(workbook["Patients"].values)[1:]) == states
    assert any("slumps over" in row for row in workbook["Evidence"].values)


def test_scans_are_highlighted_and_markup_is_escaped(study, browser):
    scan = Path(__file__).parents[2] / "sample_docs/documents/P-011/letter.pdf"
    shutil.copy(scan, study.root / "documents/P-011.pdf")
    rows = [("record_id", "document_id", "text"), (f"R{MARKUP}", MARKUP, f"😀 Has asthma. {MARKUP}")]
    study.run("import", study.write_table("notes.csv", rows))
    (study.root / "documents/P-012.pdf").write_bytes(b"%PDF-1.4 torn")
    study.run("run", status=3)
    with start_review_server(study.root, MARKUP) as client:
        browser.get(client.url)
        wait_until_idle(browser)
        type_keys(browser, "/", "sedation\n")
        WebDriverWait(browser, 30).until(lambda _: browser.find_elements("css selector", "#scan rect.current"))
        WebDriverWait(browser, 30).until(lambda _: "quetiapine" in get_element_text(browser, "timeline"))
        type_keys(browser, "j")
        assert browser.find_element("css selector", "#text .current").text == "drowsiness"
        type_keys(browser, "/", "asthma\n", "c", f"{MARKUP}\n")
        assert browser.find_element("css selector", "#text .current").text == "asthma"
        assert all(
            MARKUP in get_element_text(browser, element_id)
            for element_id in ("record", "where", "text", "notes", "reviewer")
        )
        type_keys(browser, "/", f"{MARKUP}\n")
        assert MARKUP in get_element_text(browser, "title")
        assert browser.find_elements("tag name", "img") == []
        type_keys(browser, "6", "e", "Known asthma.", Keys.ESCAPE, "1", "6")
        ActionChains(browser).key_down(Keys.CONTROL).send_keys(Keys.ENTER).key_up(Keys.CONTROL).perform()
        wait_until_idle(browser)
        assert "No page is poor" in get_element_text(browser, "empty")
    assert "P-012" in [row["record_id"] for row in study.rows("query", "asthma")]
