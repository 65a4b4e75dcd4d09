"""Rendering of a stored page's image, for overlaying its word boxes."""

from collections.abc import Sequence
from contextlib import closing

from PIL import Image

from clinie.reading.formats import open_document
from clinie.reading.ocr.preprocessing import rotate_image
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.reading.stage import compute_file_digest
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.source_store import SourceStore


def render_page_image(project: Project, document: str, page: int, passwords: Sequence[str] = ()) -> Image.Image | None:
    """Return the upright image in `PageStore.get_word_boxes` coordinates; None if absent or the file changed."""
    page_store, document_number = PageStore(project), int(document.removeprefix("D"))
    boxes = page_store.get_word_boxes(document, page)
    for path in SourceStore(project).get_file_paths(document_number) if boxes else ():
        try:
            if compute_file_digest(path) != page_store.get_digest(document_number):
                continue
            with closing(open_document(path, ReadingOptions(passwords=tuple(passwords)))) as reader:
                image = reader.render_page(page - 1)
        except OSError, UnreadableDocumentError:
            continue
        if boxes and image is not None:
            return Image.fromarray(rotate_image(image, boxes.angle)).resize((boxes.width, boxes.height))
    return None
