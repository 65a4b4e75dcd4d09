import pytest

from clinie.reading.formats import open_document
from clinie.reading.options import ReadingOptions


@pytest.fixture
def page_reader(tmp_path):
    """A function that writes `content` to the file `name` and returns its extracted pages."""

    def read_pages(name, content, **options):
        (tmp_path / name).write_bytes(content)
        document = open_document(tmp_path / name, ReadingOptions(**options))
        try:
            return [document.read_page(page) for page in range(len(document))]
        finally:
            document.close()

    return read_pages


@pytest.fixture
def document_writer(study):
    """A function that writes `content` to `name` in the study's documents/ directory."""

    def write_document(name, content):
        path = study.root / "documents" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_document
