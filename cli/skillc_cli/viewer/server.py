"""The HTTP server: its address, its routes and its response headers."""

import os
import socket
from collections.abc import Callable
from threading import Lock

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from skillrt.base.errors import SkillError

from ..base.errors import to_skill_error
from ..operations.catalog import open_catalog
from . import pages
from .peers import is_trusted_peer

LOOPBACK_ADDRESS = "127.0.0.1"
# Any other name may be another site's, resolved to the loopback address to read these pages.
ALLOWED_HOSTS = (LOOPBACK_ADDRESS, "localhost")
# Each page's own policy restricts what it loads. These restrict who loads the page.
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
SHUTDOWN_TIMEOUT_SECONDS = 2


def create_application(workspace: str, store_url: str | None) -> Starlette:
    """Return the application. Each request opens the store, which may not exist yet."""
    # Graphviz is not thread-safe.
    render_lock = Lock()

    def create_route(path: str, load_page: pages.PageLoader) -> Route:
        def handle_request(request: Request) -> Response:
            if not is_trusted_peer(request.scope["client"], request.scope["server"]):
                refusal = SkillError("only the user who started `skillc view` can read these pages")
                return _create_response(pages.render_error(refusal), 403)
            try:
                with open_catalog(workspace, store_url) as catalog:
                    page = load_page(catalog, {**request.query_params, **request.path_params})
                    etag = f'"{page.revision}"'
                    if request.headers.get("If-None-Match") == etag:
                        return Response(status_code=304, headers={**HEADERS, "ETag": etag})
                    with render_lock:
                        return _create_response(page.render(), 200, ETag=etag)
            except Exception as error:
                status_code = 404 if isinstance(error, pages.PageNotFoundError) else 500
                return _create_response(pages.render_error(to_skill_error(error)), status_code)

        return Route(path, handle_request, methods=["GET"])

    def handle_unknown_path(request: Request, error: Exception) -> Response:
        return _create_response(pages.render_error(SkillError("there is no such page")), 404)

    return Starlette(
        routes=[
            create_route("/", pages.load_run_list),
            create_route("/runs/{run_id}", pages.load_run),
            create_route("/stats", pages.load_heat_map),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=ALLOWED_HOSTS, www_redirect=False)
        ],
        exception_handlers={404: handle_unknown_path},
    )


def _create_response(html: str, status_code: int, **headers: str) -> Response:
    return Response(html, status_code, {**HEADERS, **headers}, "text/html")


def serve_pages(
    workspace: str, store_url: str | None, port: int, report_url: Callable[[str], None]
) -> None:
    """Serve until interrupted, calling `report_url` once `port` is bound. 0 is any free port."""
    with open_catalog(workspace, store_url):
        pass  # An unusable store is an error of the command, not of its first page.
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise SkillError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}",
            "give another --port, or omit it for any free one",
        ) from None
    config = uvicorn.Config(
        create_application(workspace, store_url),
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    with listener:
        report_url(f"http://{LOOPBACK_ADDRESS}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
