"""The pages in headless Chromium. `visit` fails a test on any console message or request."""

import numpy as np
import pytest
from playwright.sync_api import expect

from motiondb import Motion, compare, view
from motiondb.body.canonical import JOINTS
from motiondb.demo import perform
from motiondb.motion import Event
from tests.clips import legs_only, without
from tests.comparison.puppets import SWELL, puppet
from tests.view.samples import evaluation, hits_of, overview, stretch

NASTY = "</script><b>\"'&lt;$title <!-- é 歩"

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
SIDES = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return [[0xe2, 0x62, 0x0e], [0x16, 0x68, 0xd9]].map(([r, g, b]) => {
    let [count, x] = [0, 0];
    for (let at = 0; at < data.length; at += 4) {
      if (data[at] !== r || data[at + 1] !== g || data[at + 2] !== b) continue;
      [count, x] = [count + 1, x + (at / 4) % canvas.width];
    }
    return count ? x / count : null;
  });
}"""
"""The mean x of the pixels in the full colour of the left, and of the right."""
AREA = """(canvas, colour) => {
  const copy = canvas.cloneNode().getContext("2d");  // Chromium warns of a second reading
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  const near = (at) => colour.every((value, k) => Math.abs(data[at + k] - value) < 6);
  let count = 0;
  for (let at = 0; at < data.length; at += 4) count += near(at);
  return count;
}"""
"""How many pixels have a colour, however faintly."""


@pytest.fixture(scope="module")
def walk():
    return perform("walk")


def whole(motion, mirrored=False):
    return motion, 0, len(motion), mirrored


def pictures(page):
    page.evaluate(PAINTED)
    return page.locator("canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL())")


def all_differ(before, after):
    return all(a != b for a, b in zip(before, after, strict=True))


def seconds(page):
    page.evaluate(PAINTED)
    return float(page.locator("#scrub").input_value())


def test_hits_draw_play_and_scrub(visit, walk):
    page = visit(view.hits_page(*hits_of(walk, [whole(perform("walk", performer=1))])))
    start = pictures(page)
    assert len(start) == 2

    page.locator("#scrub").fill("1.3")
    assert all_differ(start, pictures(page))
    expect(page.locator("#clock")).to_contain_text("1.30 /")
    page.keyboard.press("ArrowRight")
    assert seconds(page) == pytest.approx(1.3 + 1 / 30, abs=1e-3)
    page.locator("#scrub").fill("0")
    assert pictures(page) == start

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#clock")).not_to_contain_text("0.00 /")
    page.get_by_role("button", name="Pause").click()
    paused = pictures(page)
    assert all_differ(start, paused)
    assert pictures(page) == paused


def test_a_page_plays_by_itself_at_the_chosen_speed(visit, walk):
    page = visit(view.motion_page(walk), reduced_motion="no-preference")
    expect(page.locator("#play")).to_have_text("Pause")
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.reload()
    page.locator("#speed").select_option("0.25")
    page.clock.run_for(2000)
    assert float(page.locator("#scrub").input_value()) == pytest.approx(0.5, abs=0.05)


def test_mouse_keys_and_touch_orbit_all_figures(visit, walk):
    page = visit(view.hits_page(*hits_of(walk, [whole(walk)])), has_touch=True)
    canvas = page.locator("canvas").first
    box = canvas.bounding_box()
    x, y = box["x"] + 100, box["y"] + 100

    def drag():
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 60, y + 20)
        page.mouse.up()

    def swipe():
        touch = page.context.new_cdp_session(page)
        for kind, xs in ("Start", [x]), ("Move", [x + 40]), ("Move", [x + 80]), ("End", []):
            points = [{"x": at, "y": y} for at in xs]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    start = pictures(page)
    for turn in drag, swipe, lambda: canvas.press("ArrowLeft"), lambda: canvas.press("+"):
        before = pictures(page)
        turn()
        assert all_differ(before, pictures(page))
    page.get_by_role("button", name="Angled").click()
    assert pictures(page) == start


def test_from_the_front_the_left_is_on_the_right_and_only_the_queried_part_is_lit(visit, walk):
    found = [whole(walk, mirrored=True)]
    page = visit(view.hits_page(*hits_of(walk, found, joints=JOINTS[12:16])))
    page.get_by_role("button", name="Front").click()
    page.evaluate(PAINTED)
    query, hit = page.locator("canvas").all()
    middle = hit.bounding_box()["width"] / 2
    (left, unlit), (also_unlit, right) = query.evaluate(SIDES), hit.evaluate(SIDES)
    assert right < middle < left
    assert (unlit, also_unlit) == (None, None)


def test_curves_follow_the_clock_and_move_it(visit, walk):
    comparison = compare(walk, perform("walk", performer=1), part="left_knee")
    page = visit(view.comparison_page(comparison), viewport={"width": 1200, "height": 1600})
    start = pictures(page)
    chart = page.locator(".chart", has_text="Left knee flexion")
    chart.locator("canvas").click()
    now = seconds(page)
    assert 0.3 * walk.duration < now < 0.6 * walk.duration
    assert all_differ(start, pictures(page))
    due = comparison.angles["left_knee_flexion"].b[np.abs(comparison.seconds[:, 0] - now).argmin()]
    expect(chart.locator(".key")).to_contain_text(f"B {due:.1f}°")


def test_a_chosen_range_plays_in_a_loop_and_space_pauses_it(visit, walk):
    page = visit(view.timeline_page(walk, [stretch("a", 0, 20), stretch("b", 45, 50)]))
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.get_by_role("button", name="b", exact=True).press("Enter")
    expect(page.locator("#play")).to_have_text("Pause")
    expect(page.locator("#range")).to_contain_text("frames 45:50")
    page.clock.run_for(500)
    assert 45 / 30 <= float(page.locator("#scrub").input_value()) <= 50 / 30
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")
    page.keyboard.press("Escape")
    expect(page.locator("#range")).to_be_empty()


def test_steps_are_frames_of_the_source_and_events_are_reached_by_key_list_and_snap(visit):
    fast = perform("walk", fps=120)
    events = [Event(121, "Foot Off", "left"), Event(31, "Foot Strike", "right")]
    page = visit(
        view.motion_page(Motion(fast.positions, points=fast.points, fps=120, events=events))
    )

    def frame():
        return round(120 * seconds(page), 2)

    for key, due in (".", 1), (".", 2), (",", 1), ("n", 31), ("n", 121), ("n", 121), ("p", 31):
        page.keyboard.press(key)
        assert frame() == due
    page.get_by_role("button", name="One frame forward").click()
    assert frame() == 32
    page.get_by_role("button", name="left Foot Off").click()
    assert frame() == 121

    # Clicks that come nearer and nearer land on the event while still some pixels away.
    box, frames = page.locator("#timeline").bounding_box(), []
    for x in range(130, 260, 5):
        page.mouse.click(box["x"] + x, box["y"] + 70)
        frames.append(frame())
    assert frames.count(31) >= 3
    assert len(set(frames)) > 15


def test_the_pelvis_is_lit_and_the_feet_can_be_seen_close_up(visit, walk):
    page = visit(view.hits_page(*hits_of(walk, [], joints=("pelvis",))))
    assert page.locator("canvas").evaluate(AREA, [0x3B, 0x47, 0x59]) > 10

    page = visit(view.hits_page(*hits_of(walk, [], joints=("left_foot",))))
    areas = []
    for button in "Angled", "Feet", "Zoom out":
        page.get_by_role("button", name=button).click()
        page.evaluate(PAINTED)
        areas.append(page.locator("canvas").evaluate(AREA, [0xE2, 0x62, 0x0E]))
    assert areas[1] > 2.5 * areas[0] > 0
    assert areas[2] < areas[1]


def test_the_query_stays_in_view_and_names_are_shown_whole(visit, walk):
    long = walk.replace(name=f"library/{'a_long_folder_name/' * 4}take_017")
    page = visit(view.hits_page(*hits_of(walk, [whole(long)] * 14)))
    for width in 1280, 360:
        page.set_viewport_size({"width": width, "height": 700})
        page.locator(".glossary").scroll_into_view_if_needed()
        expect(page.locator(".pinned canvas")).to_be_in_viewport(ratio=1)
        name = page.locator(".gallery figcaption").first
        assert long.name in name.inner_text()
        assert (
            name.evaluate("x => x.scrollHeight + x.scrollWidth - x.clientHeight - x.clientWidth")
            == 0
        )


def test_a_comparison_keeps_its_figures_in_view_and_prints_whole(visit, walk):
    html = view.comparison_page(compare(walk, perform("walk", performer=1), part="legs"))
    page = visit(html, viewport={"width": 1280, "height": 800}, color_scheme="dark")
    page.locator(".chart canvas").last.click()
    for canvas in page.locator(".panel canvas").all():
        expect(canvas).to_be_in_viewport(ratio=1)

    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (
        page.locator("table").evaluate_all("all => Math.max(...all.map(x => x.offsetWidth))") < 700
    )
    key = page.locator(".key i.first").first
    expect(key).to_have_css("border-top-color", "rgb(11, 133, 119)")


def test_a_band_is_drawn_about_its_line_and_named_in_the_key(visit, db):
    def bend(top):
        return puppet(left_knee_flexion=top * SWELL).replace(name=f"k{top}", meta={"top": top})

    db.insert_many(map(bend, (20, 50, 51, 90)))
    areas = []
    for tops in [50, 51], [20, 90]:
        page = visit(view.comparison_page(db.compare(bend(30), where={"top": tops})))
        chart = page.locator(".chart", has_text="Left knee flexion")
        expect(chart).to_contain_text("± 1 SD")
        areas.append(chart.locator("canvas").evaluate(AREA, [0x94, 0x40, 0xC9]))
    assert areas[1] > 5 * areas[0] > 0


def test_the_confusion_matrix_has_true_labels_in_its_rows(visit):
    page = visit(view.evaluation_page(evaluation(["run", "walk"], [[7, 2, 1], [0, 10, 0]])))
    assert page.locator(".matrix tbody td").all_inner_texts() == ["7", "2", "1", "", "10", ""]
    assert page.locator("tbody").last.locator("td").all_inner_texts()[3::5] == ["70%", "100%"]
    expect(page.locator("h1")).to_have_text("Accuracy 85.0%")


def nasty_pages(walk):
    motion = Motion(
        walk.positions,
        points=walk.points,
        fps=30,
        name=NASTY,
        label=NASTY,
        meta={NASTY: NASTY},
        events=[Event(3, NASTY, "left")],
    )
    yield view.hits_page(*hits_of(motion, [whole(motion)] * 4))
    yield view.overview_page(overview([NASTY], word=NASTY), lambda name: motion)
    yield view.motion_page(motion)
    yield view.comparison_page(compare(motion, motion, mirror=True))
    yield view.timeline_page(motion, [stretch(NASTY, 0, 10)])
    yield view.evaluation_page(evaluation([NASTY, "b"], [[1, 1, 0], [0, 1, 0]]))


def test_users_text_stays_text_and_every_page_fits_a_phone(visit, walk):
    for html in nasty_pages(walk):
        page = visit(html, viewport={"width": 360, "height": 700})
        assert NASTY in page.locator("main").text_content()
        assert page.locator("script").count() == 2
        assert page.locator("b", has_text="&lt;").all_text_contents() == (
            page.locator("b", has_text=NASTY).all_text_contents()
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_forbids_loading_anything(visit, walk, tmp_path):
    page = visit(view.motion_page(walk))
    (tmp_path / "more.js").write_text("document.title = 'loaded'")
    blocked = page.evaluate(
        """new Promise(done => {
          addEventListener("securitypolicyviolation", event => done(event.originalPolicy));
          const script = document.head.appendChild(document.createElement("script"));
          Object.assign(script, { onload: () => done("loaded"), src: "more.js" });
        })"""
    )
    assert blocked.startswith("default-src 'none';")
    page.close()
    visit.trouble.clear()


def test_partial_bodies_poses_and_no_hits_are_drawn(visit, walk):
    arms = without(walk, "pelvis", "spine", *JOINTS[12:], name="arms")
    legs, pose = legs_only(walk, "legs"), walk[5]
    for html in [
        view.hits_page(*hits_of(legs, [whole(walk), whole(legs)], joints=JOINTS[12:])),
        view.hits_page(*hits_of(pose, [(walk, 9, 10, False)])),
        view.hits_page(*hits_of(walk, [])),
        view.comparison_page(compare(arms, walk)),
        view.comparison_page(compare(pose, walk)),
        view.timeline_page(pose, [stretch("still", 0, 1)]),
    ]:
        page = visit(html, viewport={"width": 500, "height": 500})
        drawn = page.locator(".panel canvas").evaluate_all(f"all => all.map({SIDES})")
        assert drawn
        assert None not in np.ravel(drawn)


def test_a_notebook_s_frame_plays_and_cannot_reach_the_notebook(visit, walk):
    comparison = compare(walk.replace(name=NASTY), walk)
    frame = visit(f"<!doctype html>{comparison._repr_html_()}").frames[1]
    expect(frame.locator("h1")).to_contain_text(NASTY)
    start = pictures(frame)[:3]
    frame.locator("#scrub").fill("1")
    assert all_differ(start, pictures(frame)[:3])
    assert frame.evaluate("origin") == "null"
