"""The app's addresses. Those under /api are for the page's own script."""

from io import BytesIO

from flask import Blueprint, Response, abort, render_template, request, send_file

from motiondb import MotionDBError
from motiondb.formats import WRITERS
from motiondb.ui.files import MAX_UPLOAD_BYTES, export, read_upload
from motiondb.ui.library import Library
from motiondb.ui.state import Source, State, source
from motiondb.view.page import SCRIPTS, Json, asset
from motiondb.view.stage import SKELETON
from motiondb.words import ACTIONS

_SCRIPTS = (
    *("dom", "requests", "grid", "dialogs", "address"),
    *("listing", "filters", "selection", "detail", "app"),
)
_MOST_LABELS, _MOST_PREVIEWS = 200, 64


def routes(library: Library, readonly: bool) -> Blueprint:
    app, db = Blueprint("app", __name__), library.db

    @app.errorhandler(MotionDBError)
    def refused(error: MotionDBError) -> Json:
        """An unknown word or a bad file is an answer for the page to show, not a failed request."""
        return {"error": str(error)}

    @app.get("/")
    def index() -> str:
        settings = {"store": db.path.name, "maxUpload": MAX_UPLOAD_BYTES, "skeleton": SKELETON}
        return render_template(
            "index.html", settings=settings, readonly=readonly, suffixes=WRITERS, words=ACTIONS
        )

    @app.get("/<any('app.js', 'app.css', 'icon.svg'):name>")
    def assets(name: str) -> Response:
        """The app's script and style follow the viewer's."""
        kind, viewers, own = {
            "app.js": ("text/javascript", SCRIPTS, [f"{each}.js" for each in _SCRIPTS]),
            "app.css": ("text/css", ("viewer.css",), [name]),
            "icon.svg": ("image/svg+xml", (), [name]),
        }[name]
        texts = [*map(asset, viewers), *(asset(each, "motiondb.ui") for each in own)]
        return Response("\n".join(texts), mimetype=kind)

    @app.get("/api/filters")
    def filters() -> Json:
        summary = db.info()
        labels = sorted(summary.labels.items(), key=lambda item: -item[1])
        return {
            "labels": sorted(labels[:_MOST_LABELS], key=lambda item: item[0].casefold()),
            "unlisted": len(labels[_MOST_LABELS:]),
            "unlabelled": summary.clips - sum(summary.labels.values()),
            "keys": summary.keys,
        }

    @app.get("/api/listing")
    def listing() -> Json:
        return library.listing(State(request.args), max(request.args.get("offset", 0, int), 0))

    @app.get("/api/names")
    def names() -> Json:
        return {"names": library.names(State(request.args))[1]}

    @app.post("/api/previews")
    def previews() -> Json:
        return {"previews": [library.preview(each) for each in _sources()[:_MOST_PREVIEWS]]}

    @app.get("/api/page")
    def page() -> Json:
        made = library.page(state := State(request.args))
        label = db.clip(state.clip.name or "").label if state.clip else None
        return {"body": made.body, "data": made.data, "label": label}

    @app.get("/api/page.html")
    def saved_page() -> Response:
        made = BytesIO(library.page(State(request.args)).encode())
        return send_file(made, as_attachment=True, download_name="motiondb.html")

    @app.post("/api/upload")
    def upload() -> Json:
        return {"upload": library.hold(read_upload(request.files.getlist("files"), request.form))}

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
        name, file = export(_sources(), library.motion, request.args.get("format"))
        return send_file(file, as_attachment=True, download_name=name)

    return app


def _sources() -> list[Source]:
    """The request's list of objects with a Source's fields, each written as in the address."""
    match request.json:
        case [*given] if all(isinstance(each, dict) for each in given):
            fields = ([str(each.get(key) or "") for key in Source._fields] for each in given)
            return [found for texts in fields if (found := source(*texts))]
    abort(400)
