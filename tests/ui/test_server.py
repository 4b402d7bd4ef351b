"""The server, as a browser's requests meet it."""

import csv
import io
import json
import signal
import socket
import subprocess
import sys
import time
import zipfile
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.test import encode_multipart

from motiondb import MotionDBError, read
from motiondb.demo import perform
from motiondb.formats import write
from motiondb.ui import Server
from motiondb.ui.files import MAX_UPLOAD_BYTES
from tests.cli.running import COMMAND
from tests.ui.conftest import serving
from tests.ui.samples import NASTY


def send(url, body=None, **headers):
    """The response, with its body as `.content`. Redirects are not followed."""
    parts = urlsplit(url)
    headers = {key.replace("_", "-"): value for key, value in headers.items()}
    if isinstance(body, dict | list):
        body, headers["Content-Type"] = json.dumps(body), "application/json"
    connection = HTTPConnection(parts.netloc, timeout=300)
    try:
        target = f"{parts.path}?{parts.query}"
        connection.request("GET" if body is None else "POST", target, body, headers)
        response = connection.getresponse()
        response.content = response.read()
    finally:
        connection.close()
    return response


def ask(server, path, body=None, **params):
    response = send(f"{server.url}api/{path}?{urlencode(params, doseq=True)}", body)
    assert response.status == 200
    return json.loads(response.content)


def upload(server, files, **fields):
    parts = [("files", FileStorage(io.BytesIO(data), name)) for name, data in files.items()]
    boundary, body = encode_multipart(MultiDict([*parts, *fields.items()]))
    kind = f"multipart/form-data; boundary={boundary}"
    return json.loads(send(f"{server.url}api/upload", body, Content_Type=kind).content)


def names(listing):
    return [tile["name"] for tile in listing["tiles"]]


@pytest.mark.parametrize("path", ["", "app.js", "api/listing", "api/filters", "api/page?clip=x"])
def test_nothing_is_served_without_the_token(server, path):
    origin = server.url.rsplit("/", 2)[0]
    for url in f"{origin}/{path}", f"{origin}/wrong/{path}", f"{origin}/%C3%A9/{path}":
        response = send(url)
        assert response.status == 403
        assert server.url.split("/")[3].encode() not in response.content


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"},
        {"Host": "elsewhere.test", "Origin": "http://elsewhere.test"},
    ],
)
def test_another_origin_is_refused_even_with_the_token(server, lab, headers):
    assert send(f"{server.url}api/listing", **headers).status in (400, 403)
    change = {"names": ["squat_p1_t1"], "label": "foreign"}
    assert send(f"{server.url}api/label", change, **headers).status in (400, 403)
    assert lab.clip("squat_p1_t1").label == "squat"


def test_a_link_on_another_site_opens_the_page_but_a_frame_does_not(server):
    assert send(server.url, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert send(server.url, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe").status == 403


def test_a_ticket_leads_to_the_app_once(server):
    ticket = server.ticket()
    assert server.url.endswith(send(ticket).headers["Location"])
    assert send(ticket).status == 403


def test_a_port_in_use_is_named(server, lab):
    port = urlsplit(server.url).port
    with pytest.raises(MotionDBError, match=f"port {port} is in use"):
        Server(lab, port=port)


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(server):
    url = urlsplit(server.url)
    with socket.create_connection((url.hostname, url.port), timeout=60) as connection:
        head = f"POST {url.path}api/upload HTTP/1.1\r\nHost: {url.netloc}\r\n"
        connection.sendall(f"{head}Content-Length: {MAX_UPLOAD_BYTES + 1}\r\n\r\n".encode())
        assert b" 413 " in connection.recv(100)


def test_no_request_reads_or_writes_a_path_that_it_names(server, tmp_path):
    write(perform("squat"), file := tmp_path / "private.bvh")
    for key in "like", "file":
        assert "error" in ask(server, "listing", **{key: file})
    assert "error" in ask(server, "page", clip=file)
    assert send(f"{server.url}../{file}").status == 404

    (mapping := tmp_path / "mapping.toml").write_text("no mapping")
    target = tmp_path / "written.bvh"
    key = upload(server, {str(target): file.read_bytes()}, mapping=str(mapping))["upload"]
    assert not target.exists()
    assert ask(server, "listing", file=key)["tiles"][0]["label"] == "squat"
    assert "could not be saved" in upload(server, {"..": b"x"})["error"]


def test_a_bad_file_s_reason_names_it_as_the_user_does(server):
    assert upload(server, {"empty.bvh": b""})["error"].startswith("empty.bvh: the file is empty")
    assert "one motion file" in upload(server, {"a.bvh": b"a", "b.bvh": b"b"})["error"]


def test_an_amc_take_is_read_with_the_skeleton_dropped_beside_it(server, data):
    take = next((data / "hdm05").rglob("HDM_bd_*.amc"))
    files = {file.name: file.read_bytes() for file in (take, next(data.rglob("HDM_bd.asf")))}
    assert "upload" in upload(server, files)
    assert ".asf" in upload(server, {take.name: files[take.name]})["error"]


def test_pages_of_a_listing_cover_the_store_and_follow_other_writers(server, lab):
    first = ask(server, "listing")
    rest = ask(server, "listing", offset=len(first["tiles"]))
    assert len(first["tiles"]) < first["total"] == len(lab)
    assert names(first) + names(rest) == list(lab)

    code = "import sys, motiondb as m; m.MotionDB.open(sys.argv[1]).update('zz/001', label='new')"
    subprocess.run([sys.executable, "-c", code, lab.path], check=True)
    assert names(ask(server, "listing", label="new")) == ["zz/001"]
    lab.update("zz/001", label=None)


def test_filters_combine(server, lab):
    found = ask(server, "listing", label=["squat", "run"], where="subject!=synthetic-1")
    assert names(found) == ["run_p2_t1", "run_p3_t1", "squat_p2_t1", "squat_p3_t1"]
    unlabelled = [clip.name for clip in lab.clips() if clip.label is None]
    assert ask(server, "names", unlabelled=1)["names"] == unlabelled
    assert "'squat'?" in ask(server, "listing", where="label=sqaut")["warning"]
    assert ask(server, "listing", where="subject")["error"].startswith("filter 'subject'")


def test_hits_are_those_of_search_without_the_query_itself(server, lab):
    hits = lab.search(lab.get("kick_left_p1_t1"), part="left_leg", mirror=True, k=6)
    found = ask(server, "listing", like="kick_left_p1_t1", part="left_leg", mirror=1, k=5)
    assert names(found) == [hit.name for hit in hits if hit.name != "kick_left_p1_t1"]
    assert any(tile["mirrored"] for tile in found["tiles"])
    assert found["more"] > 5


@pytest.mark.parametrize("frames", ["9:3", "0:99999", "a:b", "-1:4"])
def test_a_range_that_the_clip_lacks_is_an_error(server, frames):
    assert "frames" in ask(server, "listing", like="squat_p1_t1", frames=frames)["error"]


def test_a_missing_clip_spoils_only_its_own_preview(server):
    gone, there = ask(server, "previews", [{"name": "gone"}, {"name": "zz/000"}])["previews"]
    assert "no clip is named" in gone["problem"]
    assert there["figure"]["seconds"] == pytest.approx(8 / 30)


def test_a_selection_is_labelled_whole_or_not_at_all(server, lab):
    assert "error" in ask(server, "label", {"names": ["squat_p1_t1", "gone"], "label": "x"})
    assert send(f"{server.url}api/label", {"names": "squat_p1_t1", "label": "x"}).status == 400
    assert lab.clip("squat_p1_t1").label == "squat"


def test_readonly_forbids_changes(lab):
    with serving(lab, readonly=True) as server:
        assert b">read-only<" in send(server.url).content
        assert send(f"{server.url}api/label", {"names": ["zz/000"], "label": "x"}).status == 403
    assert lab.clip("zz/000").label is None


def test_an_export_holds_each_range_and_a_sheet_in_which_text_stays_text(server, lab, tmp_path):
    clips = [{"name": NASTY}, {"name": "takes/long", "frames": "10:40"}, {"name": "takes/long"}]
    response = send(f"{server.url}api/export?format=c3d", clips)
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        archive.extractall(tmp_path)
    with next(tmp_path.glob("*.csv")).open(encoding="utf-8-sig", newline="") as sheet:
        rows = list(csv.DictReader(sheet))
    motions = [read(tmp_path / row["file"]) for row in rows]
    assert [len(each) for each in motions] == [len(lab.get(NASTY)), 30, len(lab.get("takes/long"))]
    assert np.allclose(motions[1].body.joints, motions[2].body.joints[10:40], atol=1e-3)
    assert rows[0]["label"] == NASTY


def test_a_mirrored_hit_is_exported_as_its_mirror_image(server, lab, tmp_path):
    clip = {"name": "kick_left_p1_t1", "frames": "5:30", "mirrored": True}
    response = send(f"{server.url}api/export?format=c3d", [clip])
    assert "_5-30_mirrored.c3d" in response.headers["Content-Disposition"]
    (path := tmp_path / "kick.c3d").write_bytes(response.content)
    expected = lab.get(clip["name"])[5:30].mirrored()
    assert np.allclose(read(path).positions, expected.positions, atol=1e-3)


def test_an_export_keeps_metadata_that_is_called_file(db):
    db.insert_many([perform(each).replace(meta={"file": "a.mp4"}) for each in ("walk", "run")])
    with serving(db) as server:
        response = send(f"{server.url}api/export", [{"name": name} for name in db])
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        rows = csv.DictReader(archive.read("labels.csv").decode("utf-8-sig").splitlines())
    assert [row["stated_file"] for row in rows] == ["a.mp4"] * 2


def test_the_overview_follows_new_labels(db):
    db.insert_many([perform(each, performer=n) for each in ("squat", "run") for n in range(4)])

    def words():
        tiles = ask(server, "listing", view="overview")["tiles"]
        return {tile["title"].partition(": ")[2] for tile in tiles}

    with serving(db) as server:
        assert words() == {"squat", "run"}
        ask(server, "label", {"names": db.names(where={"label": "run"}), "label": "jog"})
        assert words() == {"squat", "jog"}
        db.update(db.names(where={"label": "squat"}), label="dip")  # as another program would
        assert words() == {"dip", "jog"}


def test_an_empty_store_has_an_empty_grid_and_overview(db):
    with serving(db) as server:
        assert ask(server, "listing")["warning"].startswith("There are no clips.")
        assert ask(server, "filters")["labels"] == []
        assert not ask(server, "listing", view="overview").get("tiles")


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_the_command_prints_its_address_and_stops_at_ctrl_c(lab):
    words = [*COMMAND, "ui", lab.path, "--readonly"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as app:
        try:
            url = app.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert json.loads(send(f"{url}api/listing").content)["total"] == len(lab)
            app.send_signal(signal.SIGINT)
            assert app.wait(60) == 0
        finally:
            app.kill()
        assert "Traceback" not in app.stderr.read()


def test_a_server_stops_cleanly_though_a_request_wakes_it_first(db, monkeypatch):
    with serving(db) as server:
        trigger = server._server.trigger
        pull = trigger._physical_pull
        monkeypatch.setattr(trigger, "_physical_pull", lambda: (pull(), time.sleep(0.2), pull()))
    assert not server._sockets
