"""The page and the report in real browsers."""

import math
import re
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from dart_launch.page import report as reports
from dart_vtg import Grounding, Illustration, Moment
from tests.support.browsers import CHROMIUM, CHROMIUM_FLAGS, FIREFOX, WATCH, firefox_page
from tests.support.clips import write_numbered, write_sound
from tests.support.command import assert_refused, run
from tests.support.serving import wait_until

HOSTILE = "</script><script>document.title = 'run'</script><img src=x>"
KEY = "sésame"
KINDS = [
    *("plain.mp4", "plain.mkv", "vp9.webm", "hevc.mov", "mpeg4.avi", "h264.ts"),
    *("late.mkv", "late.mp4"),
]
DROP = """([name]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(window.firstFile?.name === name ? firstFile : new File(["x"], name));
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert faults == []
    assert all(url.startswith(("http://127.0.0.1:", "blob:", "data:", "file:")) for url in urls)
    assert not any("same" in url for url in urls if url.startswith("http"))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not FIREFOX:
        pytest.skip("needs firefox-esr or firefox on the PATH")
    with firefox_page(tmp_path_factory.mktemp("firefox")) as page:
        yield page


@pytest.fixture(params=["chromium", "firefox"])
def either(request):
    return request.getfixturevalue("page" if request.param == "chromium" else "firefox")


def ask(page, server, video, text):
    page.goto(server.url)
    expect(page.locator("#drop")).to_be_visible()
    page.set_input_files("#file", video)
    page.keyboard.type(text)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")


def open_library(page, library, **search):
    page.goto(f"{library.url}/?first")
    page.evaluate("(key) => { sessionStorage.apiKey = key }", KEY)
    page.goto(f"{library.url}/#{urlencode(search)}")


def frames_of(label):
    """The first and last frames of the moment that a button names, whose edges are thirds."""
    start, end = (round(3 * float(time)) / 3 for time in re.findall(r"0:(\d+\.\d)", label))
    return [math.floor(25 * start + 0.01), math.ceil(25 * end - 0.01) - 1]


def report_of(path, *shown):
    """Each of `shown` is a video and the spans that were found in it."""
    results = [
        Grounding(
            id="1",
            video=str(video),
            query="bars",
            duration_seconds=4,
            found=True,
            moments=[Moment(start_seconds=start, end_seconds=end, score=1) for start, end in spans],
        )
        for video, *spans in shown
    ]
    drawn = Illustration(times_seconds=[0, 4], similarity=[0, 1], thumbnails=[])
    reports.write_report(path, "bars", results, [drawn] * len(results))
    return path


def test_every_kind_of_file_plays_from_its_first_frame_to_its_last(either, library):
    open_library(either, library, query="bars", folder="footage/kinds", hits=96)
    titles = "() => [...document.querySelectorAll('#hits .name')].map((one) => one.textContent)"
    hits = wait_until(lambda: either.evaluate(titles), 60)
    set_edges = """([number, start, end]) => {
      document.querySelectorAll("#hits .picture")[number].click();
      for (const [edge, value] of [["start", 0], ["end", end], ["start", start]]) {
        const field = Object.assign(document.getElementById(`${edge}_seconds`), { value });
        field.dispatchEvent(new Event("change"));
      }
    }"""
    shown = {}
    for name in KINDS:
        either.evaluate(set_edges, [hits.index(name), "0:02.5", "2.8"])
        shown[name] = either.evaluate(WATCH, "#hits .current .picture")
    assert shown == {name: [62, 69] for name in KINDS}


def test_a_report_still_plays_when_moved(either, footage, tmp_path, monkeypatch):
    videos = [shutil.copy(footage / "kinds" / name, tmp_path) for name in KINDS[:2] + KINDS[3::2]]
    monkeypatch.setattr(reports, "_EMBEDDED_VIDEO_BYTES", (tmp_path / KINDS[0]).stat().st_size)
    big = write_numbered(tmp_path / "past the limit.mp4")
    report = report_of(tmp_path / "report.html", *((v, (2.5, 2.8)) for v in [*videos, big]))
    (tmp_path / "elsewhere").mkdir()
    either.goto(report.rename(tmp_path / "elsewhere" / "moved.html").as_uri())
    cards = [f"article:nth-child({number}) .moment" for number in range(1, len(videos) + 2)]
    assert [either.evaluate(WATCH, card) for card in cards] == [[62, 69]] * len(cards)


def test_a_report_says_where_its_preview_ends(page, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "_MOST_SECONDS", 0.4)
    page.goto(report_of(tmp_path / "r.html", (footage / "kinds" / "h264.ts", (1, 3))).as_uri())
    assert page.evaluate(WATCH, ".moment") == [25, 34]
    expect(page.locator("#player-note")).to_contain_text("no preview from 0:01.4 on")


def test_a_moment_of_a_sound_file_plays(page, tmp_path):
    page.goto(
        report_of(tmp_path / "r.html", (write_sound(tmp_path / "a.m4a"), (0.2, 0.7))).as_uri()
    )
    page.click(".moment")
    page.wait_for_function("() => player.paused && Math.abs(player.currentTime - 0.498) < 0.001")


def test_a_long_moment_plays_on_through_several_previews(page, server, tmp_path):
    ask(page, server, write_numbered(tmp_path / "v.wmv", 25, fps=3, codec="wmv2"), "bars")
    expect(page.locator(".keyframes img").first).to_have_js_property("naturalWidth", 192)

    def whole(route):
        text = route.fetch().text()
        span = '"moments":[{"start_seconds":1,"end_seconds":24,"score":1}]'
        route.fulfill(body=re.sub(r'"moments":\[.*?\]', span, text))

    page.route("**/v1/groundings", whole)
    page.click("#find")
    expect(page.locator(".moment")).to_have_text([re.compile("0:01.0 . 0:24.0")])
    page.evaluate("player.defaultPlaybackRate = 8")
    page.click(".moment")
    expect(page.locator("#caption")).to_contain_text("Preview from 0:18.0")
    page.wait_for_function("() => player.paused && Math.abs(player.currentTime - 5.998) < 0.001")


def test_upload_ask_and_play_by_keyboard_at_phone_width(page, server, footage):
    ask(page, server, footage / "kinds" / "late.mkv", f"a cat\n{HOSTILE}")
    expect(page.locator("article:has(.timeline) h2")).to_have_text(["a cat", HOSTILE])
    expect(page.locator("#find")).to_be_focused()
    assert page.title() == "dart-vtg"
    card = page.locator("article").last
    expect(card).to_contain_text("The language model reasoned")
    expect(card).not_to_contain_text("entropy")
    expect(card.locator("polyline")).to_be_visible()
    expect(card.locator(".keyframes span").first).to_have_text(
        re.compile("before|start|during|end|after")
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    moment = card.locator(".moment").first
    assert page.evaluate(WATCH, "article:last-child .moment") == frames_of(moment.inner_text())
    box, player = moment.bounding_box(), page.locator("#viewer").bounding_box()
    assert 0 <= box["y"] <= player["y"] - box["height"]
    expect(page.locator("#player")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1280, "height": 560})
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#find")).to_be_in_viewport(ratio=1)


def test_choosing_and_dropping_files(page, server, footage):
    video = footage / "kinds" / "plain.mp4"
    page.add_init_script(
        "addEventListener('change', (e) => window.firstFile ??= e.target.files[0], true)"
    )
    with page.expect_response("**/v1/files") as uploading:
        ask(page, server, video, "bars")
    upload = uploading.value.json()
    assert upload["expires_at"] > upload["created_at"]  # should the page fail to delete it
    expect(page.locator(".timeline")).to_have_count(1)
    page.evaluate(DROP, [video.name])
    expect(page.locator(".timeline")).to_have_count(1)
    page.evaluate(DROP, ["other.mp4"])
    expect(page.locator("#chosen")).to_have_text("other.mp4")
    expect(page.locator("article")).to_have_count(0)
    wait_until(lambda: server.http.get(f"/v1/files/{upload['id']}").status_code == 404)
    assert page.input_value("#file") == ""  # or the browser would report no change
    page.set_input_files("#file", video)
    expect(page.locator("#chosen")).to_have_text(video.name)

    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(footage)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 100, "y": 100, "data": data})
    expect(page.locator("#error")).to_contain_text("That is a folder")


def test_an_expired_upload_is_sent_again_and_answers_show_as_they_come(page, server, clip):
    with page.expect_response("**/v1/files") as uploading:
        ask(page, server, clip, "a cat")
    expect(page.locator(".timeline")).to_have_count(1)
    server.http.delete(f"/v1/files/{uploading.value.json()['id']}")
    page.route("**/v1/groundings", lambda r: "slow" in r.request.post_data or r.continue_())
    page.fill("#queries", f"a slow one\na dog\n{'long ' * 500}")
    page.click("#find")
    expect(page.locator("article:has(.timeline) h2")).to_have_text(["a dog"])
    expect(page.locator("article .error")).to_contain_text("past the limit")
    expect(page.locator("article[aria-busy] h2")).to_have_text(["a slow one"])
    page.click("#cancel")
    expect(page.locator("article")).to_have_count(2)
    expect(page.locator("#find")).to_be_focused()


def test_each_trouble_gets_one_true_message(page, server, media_root):
    ask(page, server, media_root / "notes.mp4", "a cat")
    expect(page.get_by_role("alert")).to_contain_text("notes.mp4 is not a video")
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator("article")).to_have_count(0)
    page.route("**/v1/status", lambda r: r.fulfill(json={"models": "loading", "library": None}))
    expect(page.locator("#server")).to_contain_text("loading its models")
    page.route("**/v1/**", lambda route: route.abort())
    page.click("#find")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_search_pick_adjust_and_take_away(page, library):
    page.goto(library.url)
    expect(page.locator("#key")).to_be_focused()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("does not accept")
    page.keyboard.type(f"{KEY}\n")
    expect(page.locator("#indexed")).to_have_text("9 videos indexed.")
    expect(page.locator("#skipped-count")).to_have_text("4 skipped")
    page.keyboard.type('someone says "spare key"\n')
    expect(page.locator("#hits .name")).to_have_text(["Café <b>.mp4"])
    expect(page.locator("#hits q")).to_contain_text("spare key")
    expect(page.locator("#hits img")).to_have_js_property("naturalWidth", 192)
    page.click("#hits .picture")
    for edge, time in [("#end_seconds", "99"), ("#start_seconds", "0:03")]:
        page.fill(edge, time)
        page.keyboard.press("Enter")
    page.get_by_label("End earlier").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.reload()
    expect(page.locator("#query")).to_have_value('someone says "spare key"')
    expect(page.locator("#hits input")).to_be_checked()
    expect(page.locator(".times")).to_have_text([re.compile("0:03.0 . 0:04.9")] * 2)
    for kind, name in [("clips", "spare-key_01_Café-b_3.0-4.9s.mp4"), ("vtt", "moments.vtt")]:
        page.select_option("#format", kind)
        with page.expect_download() as downloading:
            page.click("#download")
        assert downloading.value.suggested_filename.endswith(name)
    assert "03.000 --> 00:00:04.900" in downloading.value.path().read_text()
    page.context.grant_permissions(["clipboard-read"])
    page.click("#copy")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "footage/day 1/Café <b>.mp4\t0:03.0\t0:04.9"


def test_more_like_this_frame_keeps_the_filters_and_can_be_undone(page, library):
    open_library(page, library, query="bars", name="late")
    page.locator("#hits .picture").first.click()
    page.click("#like")
    expect(page.locator("#likeness")).to_have_js_property("naturalWidth", 192)
    expect(page.locator("#found")).to_contain_text("among 2 videos")
    page.go_back()
    expect(page.locator("#query")).to_have_value("bars")
    expect(page.locator("#likeness")).to_be_hidden()


def test_a_report_is_the_same_view_in_one_file(page, tiny, tmp_path):
    video, report = write_numbered(tmp_path / "v.mp4"), tmp_path / "report.html"
    queries = HOSTILE, "a cat at 0:04", "a cat is not there"
    assert run("ground", video, *queries, report=report, top_k=10, **tiny).returncode == 0
    assert_refused(run("ground", video, "a cat", "--report", video), "is not a report")
    video.unlink()
    page.goto(report.as_uri())
    expect(page.locator("h2")).to_have_text(queries)
    assert page.evaluate(WATCH, ".moment") == frames_of(page.locator(".moment").first.inner_text())
    _, unsure, negated = page.locator("article").all()
    scores = [
        text.split("score ")[1].split(", ") for text in unsure.locator(".moment").all_inner_texts()
    ]
    assert scores and all(float(score) >= 0.3 and word == "unsure" for score, word in scores)
    expect(negated).to_contain_text("Not found")
    expect(negated.locator(".moment")).to_have_count(0)


def test_a_search_report_names_even_its_only_video(page, unasked, tmp_path):
    (folder := tmp_path / "footage").mkdir()
    write_numbered(folder / "only.mp4")
    report = tmp_path / "report.html"
    assert run("search", folder, "a cat", report=report, top_k=1, **unasked).returncode == 0
    page.goto(report.as_uri())
    expect(page.locator("h2")).to_have_text([str(folder / "only.mp4")])
