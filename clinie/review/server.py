"""The review web server: loopback only, and authenticated by the token in the start-up URL."""

import secrets
import socket
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import override

import msgspec
from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from clinie.common.errors import ClinieError, InputError
from clinie.review.requests import PageImageRequest, ReviewRequest, decode_request

_LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 2_000_000
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
ActionDispatcher = Callable[[str, ReviewRequest], object]
ImageRenderer = Callable[[PageImageRequest], bytes | None]


class _SilentRequestHandler(WSGIRequestHandler):
    @override
    def log(self, type: str, message: str, *args: object) -> None:
        """Log nothing, because request URLs contain the token."""


@contextmanager
def serve_app(
    port: int, actions: Collection[str], dispatch_request: ActionDispatcher, render_image: ImageRenderer
) -> Iterator[str]:
    """Serve in a background thread and yield the URL. `port` 0 selects a free port."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError:
        raise InputError(f"Port {port} is in use or not allowed. Choose another, or omit --port.") from None
    with listener:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        app = _create_app(port, token, actions, dispatch_request, render_image)
        server = make_server(
            _LOOPBACK, port, app, threaded=True, request_handler=_SilentRequestHandler, fd=listener.fileno()
        )
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{_LOOPBACK}:{port}/?token={token}"
        finally:
            server.shutdown()


@contextmanager
def create_redirect_file(url: str, directory: Path) -> Iterator[str]:
    """Yield the URI of a private file that redirects to `url`. Other users can see a browser's command line."""
    with TemporaryDirectory(prefix=".review-", dir=directory) as private_directory:
        (redirect_path := Path(private_directory) / "review.html").write_text(
            f'<meta http-equiv="refresh" content="0; url={url}">'
        )
        yield redirect_path.as_uri()


def _create_app(
    port: int, token: str, actions: Collection[str], dispatch_request: ActionDispatcher, render_image: ImageRenderer
) -> Flask:
    app = Flask(__name__, static_folder="page", template_folder="page")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def authorize_request() -> None:
        # No cookie is used: a browser would send it to every other port of this machine too.
        host = request.headers.get("Host")
        request_token = request.headers.get("X-Token") or request.args.get("token", "")
        is_local = host in (f"{_LOOPBACK}:{port}", f"localhost:{port}")
        is_same_origin = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        if not (is_local and is_same_origin and secrets.compare_digest(request_token.encode(), token.encode())):
            abort(403, "Open the link that `clinie review` printed when it started.")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        return response

    @app.get("/")
    def get_index_page() -> str:
        return render_template("index.html", token=token)

    @app.post("/scan")
    def get_page_image() -> Response:
        content = render_image(decode_request(request.get_data(), PageImageRequest))
        return Response(content, mimetype="image/jpeg") if content else Response(status=204)

    @app.post("/do/<action>")
    def run_action(action: str) -> Response:
        if action not in actions:
            abort(404)
        return _build_json_response(dispatch_request(action, decode_request(request.get_data(), ReviewRequest)))

    @app.errorhandler(Exception)
    def handle_error(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return _build_json_response({"error": error.description}, error.code or 400)
        if isinstance(error, ClinieError):
            return _build_json_response({"error": str(error)}, 400)
        if isinstance(error, OSError):
            return _build_json_response({"error": f"{error.strerror}. Fix the cause and retry."}, 500)
        # Omit the exception message, which may contain patient text.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        location = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        return _build_json_response({"error": f"clinie has a bug: {location}. Please report this line."}, 500)

    return app


def _build_json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, mimetype="application/json")
