"""The app in headless Chromium. `page` fails a test on any console message."""

import re
import zipfile
from itertools import pairwise
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
from playwright.sync_api import expect

from motiondb import read
from motiondb.demo import perform
from motiondb.formats import write
from tests.ui.samples import NASTY

PICTURE = """canvas => new Promise(done =>
  requestAnimationFrame(() => requestAnimationFrame(() => done(canvas.toDataURL()))))"""
DROP = """([name, text, size]) => {
  const file = new File([text], name);
  if (size) Object.defineProperty(file, "size", { value: size });
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(file);
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def settle(page):
    page.wait_for_selector("body:not([aria-busy]) :is(#library, #detail):not([hidden])")


def show(page, server, **params):
    page.goto(f"{server.url}?{urlencode(params)}")
    settle(page)


def state(page):
    return {key: values[0] for key, values in parse_qs(urlsplit(page.url).query).items()}


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def tile(page, name):
    return page.locator(".tile", has=page.get_by_label(f"Select {name}", exact=True))


def test_the_grid_plays_holds_only_what_is_in_view_and_keeps_its_place(page, server, lab):
    show(page, server)
    expect(page.locator("#subtitle")).to_have_text(f"{len(lab)} clips")
    canvas = page.locator(".tile canvas.loaded").first
    pictures = (canvas.evaluate(PICTURE) for _ in range(20))  # The layout may still be settling.
    still = next((a for a, b in pairwise(pictures) if a == b), None)
    assert still
    page.get_by_role("button", name="Play").click()
    assert any(canvas.evaluate(PICTURE) != still for _ in range(20))
    page.get_by_role("button", name="Pause").click()

    page.locator(".tile .open").first.press("End")
    last = tile(page, "zz/129")
    last.locator("canvas.loaded").wait_for()
    expect(last.locator(".open")).to_be_focused()
    assert page.locator(".tile").count() < 30
    press(page, "Enter")
    expect(page.locator("#page h1")).to_have_text("zz/129")
    waiting = []
    with page.route("**/api/listing*", lambda route: waiting.append(route)):
        page.go_back()
        page.evaluate("dispatchEvent(new Event('scroll'))")
        page.wait_for_timeout(400)  # A slow answer must not lose the place.
        while not waiting:
            page.wait_for_timeout(50)
        waiting[0].continue_()
    expect(last.locator(".open")).to_be_focused()
    page.reload()
    last.wait_for()
    expect(last).to_be_in_viewport()


def test_the_grid_reaches_more_clips_than_a_browser_s_tallest_page_holds(page, server):
    total = 1_000_000

    def listing(route):
        offset = int(parse_qs(urlsplit(route.request.url).query).get("offset", [0])[0])
        tiles = [{"name": "zz/000", "title": f"clip {n}"} for n in range(offset, offset + 100)]
        route.fulfill(json={"title": "All clips", "total": total, "tiles": tiles})

    with page.route("**/api/listing*", listing):
        show(page, server)
        page.locator(".tile .open").first.press("End")
        expect(page.locator(".tile .open:focus")).to_contain_text(f"clip {total - 1}")
        expect(page.locator(".tile .open:focus")).to_be_in_viewport(ratio=0.9)
        page.evaluate("document.activeElement.blur(), scrollTo(0, document.body.scrollHeight / 2)")
        expect(page.locator(".tile b").first).to_have_text(re.compile(r"clip (499|500)\d{3}$"))
        page.goto("about:blank")


def test_by_keyboard_from_words_to_similar_clips_to_a_comparison(page, server, lab):
    show(page, server)
    press(page, "/", *"squat", "Enter")
    assert state(page) == {"text": "squat"}
    expect(page.locator(".tile .why").first).to_contain_text("squat")
    likely = sum(hit.score >= 0.5 for hit in lab.search(text="squat", k=60))
    page.get_by_role("button", name="Select likely").press("Enter")
    expect(page.locator("#selection b")).to_have_text(f"{likely} selected")
    for _ in range(5):
        press(page, "Tab")
        if page.locator(".tile .open:focus").count():
            break
    press(page, "ArrowRight", "m")
    expect(page.locator("#title")).to_have_text(re.compile("What moves like squat"))
    expect(page.locator(".tile .tag").first).to_have_text("squat")

    press(page, "Space", "ArrowRight", "Space")
    expect(page.locator("#selection b")).to_have_text("2 selected")
    page.get_by_role("button", name="Compare").press("Enter")
    settle(page)
    expect(page.locator("#page h1")).to_contain_text("against")
    press(page, ".")
    expect(page.locator("#clock")).to_contain_text("0.03 /")
    page.go_back()
    page.go_back()
    expect(page.get_by_role("combobox", name="Search by words")).to_have_value("squat")


def test_unknown_words_and_filters_get_their_reason(page, server):
    show(page, server, text="sqaut")
    expect(page.locator("#warning")).to_contain_text("squat")
    show(page, server)
    page.get_by_label("Add a filter").fill("colour=red")
    press(page, "Enter")
    expect(page.locator("#warning")).to_contain_text("'colour'")
    page.get_by_role("link", name="Remove colour=red").click()
    page.locator("#labels").get_by_text("squat", exact=True).click()
    expect(page.locator("#subtitle")).to_have_text("3 clips")
    assert state(page) == {"label": "squat"}


def test_a_range_dragged_on_the_timeline_is_the_query_for_a_limb(page, server, lab):
    show(page, server, clip="takes/long")
    box = page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + 50 + 0.3 * box["width"], box["y"] + 30)
    page.mouse.up()
    expect(page.locator("#play")).to_have_text("Pause")
    press(page, "Space")
    page.wait_for_url(re.compile("range="))
    frames = state(page)["range"]
    page.reload()
    expect(page.locator("#range")).to_contain_text(f"frames {frames}")

    page.get_by_label("Part to match").select_option("legs")
    page.get_by_role("link", name="More like this range").click()
    settle(page)
    assert state(page) == {"like": "takes/long", "frames": frames, "part": "legs", "within": "1"}
    expect(page.locator("#subtitle")).to_contain_text("left leg, right leg")
    tile(page, "takes/long").first.locator(".open").click()
    settle(page)
    assert int(state(page)["range"].split(":")[0]) > len(lab.get("takes/long")) / 2
    page.get_by_role("link", name="Compare with the query").click()
    settle(page)
    expect(page.locator("#page h1")).to_contain_text("against")


def test_a_dropped_file_is_the_query_or_gets_its_reason(page, server, tmp_path):
    show(page, server)
    dialog = page.get_by_role("dialog")
    page.evaluate(DROP, ["huge.c3d", "x", 10**9])
    expect(dialog).to_contain_text("up to 200 MB")
    page.evaluate(DROP, ["<i>.bvh", "no motion", None])
    expect(dialog.get_by_role("alert")).to_contain_text("<i>.bvh: ")
    page.keyboard.press("Escape")

    np.save(file := tmp_path / "mine.npy", (squat := perform("squat", performer=7)).positions)
    page.locator("#files").set_input_files(file)
    dialog.get_by_label("Points").fill(",".join(squat.points))
    dialog.get_by_label("Frame rate").fill("30")
    dialog.get_by_role("button", name="Try again").click()
    page.wait_for_url(re.compile("file="))
    page.reload()
    settle(page)
    expect(page.locator("#query-name")).to_have_text("mine")
    expect(page.locator(".tile .tag").first).to_have_text("squat")

    write(perform("run", performer=7), file := tmp_path / "run.bvh")
    page.evaluate(DROP, [file.name, file.read_text(), None])
    expect(page.locator(".tile .tag").first).to_have_text("run")


def test_a_group_of_the_overview_is_labelled_and_that_is_undone(page, server, lab):
    before, group = lab.clips(), lab.overview().groups[0]
    show(page, server)
    page.get_by_role("link", name="Overview").click()
    settle(page)
    expect(page.locator(".tile").first).to_contain_text(f"{group.size} clips")
    page.locator(".tile .open").first.click()
    settle(page)
    page.get_by_role("button", name="Select all").click()
    page.get_by_role("button", name="Label", exact=True).click()
    page.keyboard.type("mine\n")
    expect(page.locator(".tile .tag").first).to_have_text("mine")
    assert lab.names(where={"label": "mine"}) == sorted(group.names)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#notice")).to_contain_text("as they were")
    assert lab.clips() == before


def test_a_selection_reaches_clips_not_yet_fetched_and_is_exported(page, server, lab, tmp_path):
    show(page, server)
    page.get_by_role("button", name="Select all").click()
    expect(page.locator("#selection b")).to_have_text(f"{len(lab)} selected")
    page.keyboard.press("Escape")
    boxes = page.locator(".tile input")
    boxes.nth(1).click()
    boxes.nth(3).click(modifiers=["Shift"])
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path)
    assert sorted(read(file).name for file in tmp_path.glob("*.bvh")) == list(lab)[1:4]

    show(page, server, like="squat_p1_t1", k=3)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save page").click()
    assert "<h1>What moves like squat_p1_t1</h1>" in download.value.path().read_text()


def test_a_mirrored_hit_is_exported_mirrored_from_the_grid_and_when_open(page, server):
    def exported(button):
        page.locator(button).click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        return download.value.suggested_filename

    show(page, server, like="kick_left_p1_t1", mirror=1, label="kick_right", k=1)
    page.locator(".tile input").first.click()
    assert exported("#export").endswith("_mirrored.bvh")
    page.locator(".tile .open").first.click()
    assert exported("#export-clip").endswith("_mirrored.bvh")


def test_users_text_stays_text_and_every_view_fits_a_phone(page, server):
    page.set_viewport_size({"width": 360, "height": 700})
    for params in (
        {"label": NASTY},
        {"clip": NASTY},
        {"like": NASTY, "k": 3},
        {"like": NASTY, "clip": NASTY, "view": "compare", "part": "left_knee"},
    ):
        show(page, server, **params)
        expect(page.locator("#labels")).to_contain_text(NASTY)
        assert NASTY in page.locator("#library:visible, #detail:visible").inner_text()
        assert (page.locator("img").count(), page.locator("script").count()) == (1, 1)
        assert page.evaluate("document.documentElement.scrollWidth <= 360")
