"""Run the review server. A SQLite connection is bound to its thread, so requests are queued to that thread."""

import io
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from clinie.reading.rendering import render_page_image
from clinie.review.controller import ReviewController
from clinie.review.items import JsonObject
from clinie.review.requests import PageImageRequest, ReviewRequest
from clinie.review.server import serve_app
from clinie.storage.project import Project

_MAX_IMAGE_WIDTH = 1400


def run_review_server(
    project: Project, controller: ReviewController, port: int, on_ready: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C. `on_ready` is called with the URL."""
    request_queue: SimpleQueue[tuple[str, ReviewRequest, Future[JsonObject]]] = SimpleQueue()

    def dispatch_request(action: str, request: ReviewRequest) -> JsonObject:
        future: Future[JsonObject] = Future()
        request_queue.put((action, request, future))
        return future.result()

    # Scans render on a separate thread, so that they never block the next item.
    with ThreadPoolExecutor(1) as image_executor, suppress(KeyboardInterrupt):

        def render_image(image_request: PageImageRequest) -> bytes | None:
            return image_executor.submit(_render_jpeg, project.root, image_request).result()

        with serve_app(port, controller.actions.keys(), dispatch_request, render_image) as url:
            on_ready(url)
            while True:
                try:
                    action, request, future = request_queue.get(timeout=0.5)  # Windows sees Ctrl-C only between waits.
                except Empty:
                    continue
                try:
                    future.set_result(controller.handle_request(action, request))
                except Exception as error:
                    future.set_exception(error)


def _render_jpeg(root: Path, image_request: PageImageRequest) -> bytes | None:
    with closing(Project(root)) as project:
        image = (
            render_page_image(project, image_request.document, image_request.page)
            if project.has_private_store
            else None
        )
    if image is None:
        return None
    image.thumbnail((_MAX_IMAGE_WIDTH, _MAX_IMAGE_WIDTH * 2))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()
