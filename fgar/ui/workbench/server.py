"""The HTTP routes for the workbench's scripts, videos and actions, on Streamlit's own port.

Every URL contains a session's secret token, and identifies a video only by its index in that
session. No response has a CORS header, so a page of another origin cannot read one.
"""

import json
import logging
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from fgar.cache.directory import Cache
from fgar.cache.previews import encode_chunk, encode_clip
from fgar.core.errors import FgarError
from fgar.core.formatting import replace_surrogates
from fgar.ui.workbench.label_actions import LabelActions
from fgar.ui.workbench.setup_actions import SetupActions

STATIC_DIRECTORY = Path(__file__).parent / "static"
MAX_BODY_BYTES = 5_000_000
MAX_CLIP_HEIGHT = 480
MAX_SESSIONS = 12
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ServedSession:
    session: object
    actions: LabelActions | SetupActions
    cache: Cache


class WorkbenchServer:
    """The `MAX_SESSIONS` most recently used sessions, and the `route` that serves them."""

    def __init__(self, base_path: str = "") -> None:
        self._prefix = "/" + f"{base_path.strip('/')}/workbench".lstrip("/")
        self._sessions: OrderedDict[str, _ServedSession] = OrderedDict()
        self._lock = threading.Lock()
        path = self._prefix + "/{token}/{name}"
        self.route = Route(path, self._handle_request, methods=["GET", "POST"])

    def register_session[T](
        self, session: T, create_actions: Callable[[T], LabelActions | SetupActions], cache: Cache
    ) -> str:
        """Return the URL path at which `session` is served. `cache` holds its encoded videos."""
        with self._lock:
            tokens = (token for token, entry in self._sessions.items() if entry.session is session)
            if (token := next(tokens, None)) is None:
                token = secrets.token_urlsafe(24)
                self._sessions[token] = _ServedSession(session, create_actions(session), cache)
            self._sessions.move_to_end(token)
            if len(self._sessions) > MAX_SESSIONS:
                self._sessions.popitem(last=False)
        return f"{self._prefix}/{token}/"

    def _get_session(self, token: str) -> _ServedSession | None:
        with self._lock:
            if token in self._sessions:
                self._sessions.move_to_end(token)
            return self._sessions.get(token)

    async def _handle_request(self, request: Request) -> Response:
        """Run the request in a worker thread, as Streamlit shares the event loop."""
        name = request.path_params["name"]
        if (entry := self._get_session(request.path_params["token"])) is None:
            message = "This page's session has ended. Reload the page."
            return _create_error_response(HTTPStatus.NOT_FOUND, message)
        try:
            if request.method == "POST":
                return await run_in_threadpool(_run_action, entry, name, await _read_body(request))
            return await run_in_threadpool(_read_resource, entry, name, request.query_params)
        except FgarError as error:
            return _create_error_response(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except (LookupError, TypeError, ValueError) as error:
            _logger.exception("Invalid request %r", name)
            return _create_error_response(HTTPStatus.BAD_REQUEST, f"Invalid request: {error!r}")
        except Exception as error:
            _logger.exception("Request %r failed", name)
            message = f"{error!r}. The terminal shows the traceback."
            return _create_error_response(HTTPStatus.INTERNAL_SERVER_ERROR, message)


async def _read_body(request: Request) -> bytes:
    if (byte_count := int(request.headers["Content-Length"])) > MAX_BODY_BYTES:
        raise ValueError(f"Expected at most {MAX_BODY_BYTES} bytes, got {byte_count}")
    return await request.body()


def _run_action(entry: _ServedSession, name: str, body: bytes) -> Response:
    result = entry.actions.run_action(name, dict(json.loads(body)))
    return Response(json.dumps(result), headers=_HEADERS, media_type="application/json")


def _read_resource(entry: _ServedSession, name: str, query: Mapping[str, str]) -> Response:
    """Return a script, a `clip` or a `chunk`. A chunk's frame times are in the header `Times`."""
    if name not in ("clip", "chunk"):
        script = {path.name: path for path in STATIC_DIRECTORY.glob("*.js")}[name]
        return Response(script.read_bytes(), headers=_HEADERS, media_type="text/javascript")
    segment, headers = entry.actions.parse_item(query), dict(_HEADERS)
    tracked_crop = entry.actions.get_tracked_crop(segment.observation)
    if name == "clip":
        height = max(2, min(int(query["height"]), MAX_CLIP_HEIGHT))
        path = encode_clip(entry.cache, segment, height, tracked_crop)
    else:
        path, times = encode_chunk(
            entry.cache, segment.observation, int(query["index"]), tracked_crop
        )
        headers["Times"] = json.dumps(times)
    return Response(path.read_bytes(), headers=headers, media_type="video/mp4")


def _create_error_response(status: HTTPStatus, message: str) -> Response:
    return Response(replace_surrogates(message), status, _HEADERS, "text/plain")
