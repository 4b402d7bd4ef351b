"""The app's addresses. All but the page and its assets are for the page's own script."""

import tempfile
from contextlib import ExitStack
from importlib.resources import files
from io import BytesIO
from typing import Any

from flask import Blueprint, Response, abort, request, send_file

from motiondb import MotionDBError
from motiondb.formats import WRITERS
from motiondb.ui.exporting import export
from motiondb.ui.library import Json, Library, PendingError
from motiondb.ui.state import Source, State
from motiondb.ui.uploads import MAX_UPLOAD_BYTES
from motiondb.view.page import SCRIPTS, asset
from motiondb.view.stage import SKELETON
from motiondb.words import ACTIONS

_SCRIPTS = (
    *("dom", "requests", "grid", "dialogs", "address"),
    *("listing", "filters", "selection", "detail", "app"),
)
_MOST_LABELS, _MOST_PREVIEWS = 200, 64


def routes(library: Library, readonly: bool) -> Blueprint:
    app = Blueprint("app", __name__)

    @app.errorhandler(MotionDBError)
    def refused(error: MotionDBError) -> Json:
        """An unknown word or a bad file is an answer for the page to show, not a failed request."""
        return {"error": str(error)}

    @app.errorhandler(PendingError)
    def pending(_: PendingError) -> tuple[Json, int]:
        return {}, 202

    @app.get("/")
    def index() -> str:
        return _own("index.html")

    @app.get("/app.js")
    def script() -> Response:
        own = (_own(f"{name}.js") for name in _SCRIPTS)
        return Response("\n".join([*map(asset, SCRIPTS), *own]), mimetype="text/javascript")

    @app.get("/app.css")
    def style() -> Response:
        return Response(asset("viewer.css") + _own("app.css"), mimetype="text/css")

    @app.get("/icon.svg")
    def icon() -> Response:
        return Response(_own("icon.svg"), mimetype="image/svg+xml")

    @app.get("/api/settings")
    def settings() -> Json:
        return {
            "store": library.db.path.name,
            "readonly": readonly,
            "formats": [suffix[1:] for suffix in WRITERS],
            "maxUpload": MAX_UPLOAD_BYTES,
            "skeleton": SKELETON,
            "words": list(ACTIONS),
        }

    @app.get("/api/filters")
    def filters() -> Json:
        summary = library.db.info()
        labels = sorted(summary.labels.items(), key=lambda item: -item[1])
        return {
            "labels": sorted(labels[:_MOST_LABELS], key=lambda item: item[0].casefold()),
            "unlisted": len(labels[_MOST_LABELS:]),
            "unlabelled": summary.clips - sum(summary.labels.values()),
            "keys": summary.keys,
        }

    @app.get("/api/listing")
    def listing() -> Json:
        offset = max(request.args.get("offset", 0, type=int), 0)
        return library.listing(State.of(request.args), offset)

    @app.get("/api/names")
    def names() -> Json:
        return {"names": list(library.names(State.of(request.args))[1])}

    @app.post("/api/previews")
    def previews() -> Json:
        return {"previews": library.previews(_sources()[:_MOST_PREVIEWS])}

    @app.get("/api/page")
    def page() -> Json:
        state = State.of(request.args)
        made = library.page(state)
        label = library.db.clip(state.clip.name or "").label if state.clip else None
        return {"body": made.body, "data": made.data, "label": label}

    @app.get("/api/page.html")
    def saved_page() -> Response:
        made = BytesIO(library.page(State.of(request.args)).encode())
        return send_file(made, as_attachment=True, download_name="motiondb.html")

    @app.post("/api/upload")
    def upload() -> Json:
        return {"upload": library.uploads.add(request.files.getlist("files"), request.form)}

    @app.post("/api/label")
    def label() -> Json:
        if readonly:
            abort(403, "The app was started with --readonly.")
        match request.json:
            case {"names": [*names], "label": str() | None as label}:
                return {"undo": library.label(list(dict.fromkeys(map(str, names))), label)}
        abort(400)

    @app.post("/api/export")
    def exported() -> Response:
        with ExitStack() as on_error:
            file = on_error.enter_context(tempfile.TemporaryFile())
            name = export(_sources(), library.motion, request.args.get("format"), file)
            on_error.pop_all()  # The response closes it.
        file.seek(0)
        return send_file(file, as_attachment=True, download_name=name)

    return app


def _own(name: str) -> str:
    return (files("motiondb.ui") / "assets" / name).read_text(encoding="utf-8")


def _sources() -> list[Source]:
    if not isinstance(request.json, list):
        abort(400)
    return [_source(each) for each in request.json]


def _source(given: Any) -> Source:
    frames = None
    match given:
        case {"frames": [int(start), int(stop)]}:
            frames = start, stop
    match given:
        case {"upload": str(key)}:
            return Source(None, key, frames)
        case {"name": str(name)}:
            return Source(name, None, frames)
    abort(400)
