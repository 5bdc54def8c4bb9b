"""The page and the report in real Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.clips import write_numbered
from tests.support.command import assert_refused, run

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = "</script><script>document.title = 'run'</script><img src=x>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium or google-chrome on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # It can look up no name, so it can reach nothing but this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--disable-quic"])


@pytest.fixture
def page(browser, server):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert faults == []
    assert all(url.startswith((server.url, "blob:", "data:", "file:")) for url in urls)


def ask(page, server, video, text):
    page.goto(server.url)
    page.set_input_files("#file", video)
    page.keyboard.type(text)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")


def assert_plays_its_moment(page, origin_seconds=0):
    moment = page.locator(".moment").last
    minutes, seconds = moment.inner_text().split()[1].split(":")
    page.evaluate(
        "player.addEventListener('play', () => { window.playedFrom = player.currentTime })"
    )
    moment.press("Enter")
    expect(page.locator(".playhead").first).to_have_attribute("style", re.compile("left"))
    assert page.evaluate("window.playedFrom") == pytest.approx(
        origin_seconds + 60 * int(minutes) + float(seconds), abs=0.3
    )


def test_upload_ask_and_play_by_keyboard_at_phone_width(page, server, clip):
    ask(page, server, clip, f"a cat\n{HOSTILE}")
    expect(page.locator("h2")).to_have_text(["a cat", HOSTILE], timeout=60_000)
    assert page.title() == "dart-vtg"
    card = page.locator("article").first
    expect(card).to_contain_text("slow path")
    expect(card.locator("polyline")).to_be_visible()
    expect(card.locator(".keyframes span").first).to_have_text(
        re.compile("before|start|during|end|after")
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert_plays_its_moment(page)


def test_a_video_that_the_browser_cannot_play_still_has_thumbnails(page, server, tmp_path):
    ask(page, server, write_numbered(tmp_path / "v.wmv", codec="wmv2"), "bars")
    picture = page.locator(".keyframes img").first
    expect(picture).to_have_js_property("naturalWidth", 192, timeout=60_000)
    expect(page.locator("#unplayable")).to_be_visible()


def test_an_error_is_shown(page, server, media_root):
    ask(page, server, media_root / "notes.mp4", "a cat")
    expect(page.get_by_role("alert")).to_contain_text("notes.mp4 is not a video", timeout=60_000)
    expect(page.locator("#find")).to_be_enabled()


def test_a_report_is_the_same_view_in_one_file(page, tiny, clip, tmp_path):
    video, report = shutil.copy(clip, tmp_path / "v.mp4"), tmp_path / "report.html"
    assert run("ground", video, HOSTILE, "--report", report, **tiny).returncode == 0
    assert_refused(run("ground", video, "a cat", "--report", video), "is not a report")
    video.unlink()
    page.goto(report.as_uri())
    expect(page.locator("h2")).to_have_text([HOSTILE])
    assert_plays_its_moment(page)


def test_the_second_file_of_a_split_recording_plays_its_moment(page, tiny, tmp_path):
    video, report = write_numbered(tmp_path / "v.mkv", first_tick=16 * 25), tmp_path / "report.html"
    assert run("ground", video, "a cat", "--report", report, **tiny).returncode == 0
    page.goto(report.as_uri())
    assert_plays_its_moment(page, origin_seconds=16)  # Chromium keeps the file's timestamps


def test_each_card_of_a_search_report_plays_its_own_video(page, tiny, clip, tmp_path):
    (folder := tmp_path / "footage").mkdir()
    shutil.copy(clip, folder / "9.mp4")
    write_numbered(folder / "4.mp4")
    report = tmp_path / "report.html"
    assert run("search", folder, "a cat", report=report, top_k=100, **tiny).returncode == 0
    page.goto(report.as_uri())
    for seconds in (4, 9, 4):
        page.locator("article", has_text=f"/{seconds}.mp4").locator(".moment").first.click()
        expect(page.locator("#player")).to_have_js_property("duration", seconds)


def test_an_unsure_moment_says_so_and_a_guess_has_no_button(page, tiny, clip, tmp_path):
    options = tiny | {"report": tmp_path / "report.html", "top_k": 10}
    assert run("ground", clip, "a cat at 0:04", "a cat is not there", **options).returncode == 0
    page.goto(options["report"].as_uri())
    unsure, negated = page.locator("article").all()
    scores = [
        text.split("score ")[1].split(", ") for text in unsure.locator(".moment").all_inner_texts()
    ]
    assert scores and all(float(score) >= 0.3 and word == "unsure" for score, word in scores)
    expect(negated).to_contain_text("Not found")
    expect(negated.locator(".moment")).to_have_count(0)
