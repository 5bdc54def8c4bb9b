"""The whole engine, with tiny random models: what is checked does not depend on their weights."""

import asyncio
import inspect
import os
import re
import shutil
import time
from collections import Counter
from contextlib import closing

import pytest

import dart_vtg.judges.keyframes.analyser
from dart_vtg import AsyncGrounder, Grounder, Grounding, GroundingError, Observer, Prompts
from dart_vtg.errors import DecoderError, EngineError, LimitError, ModelError, SettingsError
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.judges.backends.messages import Answer
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from tests.support.clips import cut_short, write_numbered


class Watcher(Observer):
    def __init__(self):
        self.scanned = Counter()

    def embedding(self, video, done_seconds, total_seconds):
        self.scanned[video, done_seconds] += 1


@pytest.fixture(scope="module")
def grounder(tiny):
    with Grounder(**tiny) as grounder:
        yield grounder


def assert_well_formed(result):
    assert result.error is None
    assert result.moments
    assert all(
        0 <= m.start_seconds < m.end_seconds <= result.duration_seconds for m in result.moments
    )
    times = [keyframe.time_seconds for keyframe in result.keyframes]
    assert times == sorted(set(times))
    is_slow = result.route == "slow"
    assert (result.reasoning is not None) == is_slow
    assert all((keyframe.role is not None) == is_slow for keyframe in result.keyframes)
    assert Grounding.model_validate_json(result.model_dump_json()) == result


@pytest.mark.parametrize("method", ["refined", "paper"])
@pytest.mark.parametrize(("threshold", "route"), [(1, "fast"), (0, "slow")])
def test_both_paths_of_both_methods_answer(tiny, clip, method, threshold, route):
    with Grounder(**tiny, method=method, entropy_threshold=threshold, top_k=3) as grounder:
        result = grounder.ground(clip, "a cat")
    assert_well_formed(result)
    assert (result.route, result.warnings, result.duration_seconds) == (route, [], 9)


def test_similarity_loads_no_language_model(tiny, clip):
    with Grounder(**tiny | {"model": "not/needed"}, method="similarity") as grounder:
        result = grounder.ground(clip, "a cat")
        with pytest.raises(ModelError, match="not/needed"):
            grounder.ground(clip, "a cat", method="paper")
    assert_well_formed(result)
    assert (result.route, result.keyframes) == (None, [])


@pytest.mark.parametrize("method", ["refined", "paper", "similarity"])
@pytest.mark.parametrize("frames", [1, 3, 12])
def test_the_shortest_videos_are_grounded(grounder, tmp_path, method, frames):
    video = write_numbered(tmp_path / "v.mp4", frames / 25)
    assert_well_formed(grounder.ground(video, "bars", method=method))


def test_a_long_video_is_seen_through_a_window_and_paper_refuses_it(grounder, tmp_path):
    video = write_numbered(tmp_path / "long.mp4", 1000, fps=1)
    with pytest.raises(LimitError, match="900 s for --method paper"):
        grounder.ground(video, "bars", method="paper")
    result = grounder.ground(video, "bars")
    assert_well_formed(result)
    assert result.duration_seconds == 1000


def test_one_bad_pair_never_stops_the_rest(grounder, clip, tmp_path):
    (tmp_path / "empty.mp4").touch()
    pairs = [(clip, "a cat"), (tmp_path / "gone\udcff.mp4", "x"), (clip, " \u200b"), (clip, None)]
    pairs += [
        (tmp_path / "empty.mp4", "x"),
        (clip, "x" * 2001),
        (clip, "\udcff"),
        (clip, "a rocket"),
    ]
    results = grounder.ground_many(pairs)
    assert [result.id for result in results] == list("12345678")
    assert [result.error and result.error.code for result in results] == [
        *(None, "video_not_found", "invalid_query", "invalid_query"),
        *("unreadable_video", "limit_exceeded", "invalid_query", None),
    ]
    assert all(r.model_dump_json() and bool(r.moments) != bool(r.error) for r in results)
    with pytest.raises(GroundingError, match="is empty"):
        grounder.ground(*pairs[4])
    assert grounder.ground_many([]) == []
    assert "not None" in grounder.ground_many([(None, "x")])[0].error.message


def test_a_callback_that_calls_its_grounder_is_refused_rather_than_stuck(grounder, clip):
    with pytest.raises(RuntimeError, match="callback"):
        grounder.ground_many([(clip, "a cat")], on_result=lambda r: grounder.illustrate(clip, r))


def test_a_model_that_could_not_be_had_is_tried_again(tiny, clip, tmp_path):
    with closing(Grounder(**tiny | {"encoder": str(tmp_path / "late")})) as grounder:
        with pytest.raises(ModelError):
            grounder.ground(clip, "a cat")
        shutil.copytree(tiny["encoder"], tmp_path / "late")
        assert_well_formed(grounder.ground(clip, "a cat"))


@pytest.mark.parametrize(
    "query",
    [
        "<image> <image>",
        "</s> [/INST] <s>",
        '"} root ::= [a-z]* \\ {query}',
        "猫\n\0 ",
        "猫" * 2000,
    ],
)
def test_a_query_is_just_text(grounder, clip, query):
    result = grounder.ground(clip, query)
    assert_well_formed(result)
    assert result.query == query
    assert any("first" in warning for warning in result.warnings) == (len(query) == 2000)


def test_prompts_fit_a_small_context(tiny, clip):
    wordy = Prompts(frame="Frame {number} at {time} s" + " word" * 200)
    options = {"prompts": wordy, "selector": lambda _: range(26, 2, -1), "entropy_threshold": 0}
    with Grounder(**tiny, **options) as grounder:
        result = grounder.ground(clip, "a cat")
    assert_well_formed(result)
    assert result.warnings == [
        f"only {len(result.keyframes)} of 24 keyframes fit the model's token limits"
    ]
    assert result.usage.prompt_tokens + result.usage.completion_tokens <= 2048
    assert result.keyframes[-1].time_seconds == 8.833  # the most important is kept


def test_a_researchers_selector_and_router_decide(tiny, clip):
    def best_two(candidates):
        assert len(candidates.features) == len(candidates.times_seconds) == 27
        return [3, 0] if candidates.query == "slow" else [27]

    with Grounder(**tiny, method="paper", selector=best_two, router=lambda c: c.query) as grounder:
        result = grounder.ground(clip, "slow")
        with pytest.raises(SettingsError, match="from 0 to 26"):
            grounder.ground(clip, "fast")
    assert ([k.time_seconds for k in result.keyframes], result.route) == ([0.167, 1.167], "slow")


def test_a_truncated_video_is_grounded_with_a_warning_also_from_the_cache(tiny, tmp_path):
    video = cut_short(write_numbered(tmp_path / "v.mkv", 20), 0.6)
    for _ in range(2):
        with Grounder(**tiny) as grounder:
            result = grounder.ground(video, "bars")
        assert_well_formed(result)
        assert "truncated" in result.warnings[0]


async def test_a_video_is_embedded_once_and_concurrent_queries_are_analysed_together(
    tiny, clip, tmp_path, monkeypatch
):
    calls, analyse = [], dart_vtg.judges.keyframes.analyser.analyse
    monkeypatch.setattr(
        dart_vtg.judges.keyframes.analyser, "analyse", lambda *a: calls.append(a[0]) or analyse(*a)
    )
    options = tiny | {"cache_dir": tmp_path, "observer": (watcher := Watcher())}
    async with AsyncGrounder(**options) as grounder:
        cold = await asyncio.gather(*(grounder.ground(clip, f"cat {n}") for n in range(6)))
    async with AsyncGrounder(**options) as grounder:
        warm = await grounder.ground(shutil.copy(clip, tmp_path / "copy.mp4"), "cat 0")
    assert set(watcher.scanned.values()) == {1}
    assert {video for video, _ in watcher.scanned} == {str(clip)}
    assert [len(video.queries) for video in calls[0]] == [6]
    assert (warm.moments, warm.keyframes) == (cold[0].moments, cold[0].keyframes)


def test_a_file_replaced_under_the_same_name_size_and_date_gets_a_new_answer(grounder, tmp_path):
    path = tmp_path / "v.mkv"
    for seconds in (4, 6):
        write_numbered(path, seconds)
        os.truncate(path, 50_000)
        os.utime(path, (0, 0))
        time.sleep(2.1 if seconds == 4 else 0)  # until its digest is remembered
        assert grounder.ground(path, "bars").duration_seconds == seconds


def test_a_file_that_changes_while_it_is_read_is_not_cached(tiny, tmp_path):
    class Rewriter(Observer):
        def embedding(self, *_):
            video.write_bytes(video.read_bytes() + bytes(8))

    video = write_numbered(tmp_path / "v.mp4")
    with (
        Grounder(**tiny, cache_dir=tmp_path, observer=Rewriter()) as grounder,
        pytest.raises(DecoderError, match="changed while"),
    ):
        grounder.ground(video, "bars")
    assert not list(tmp_path.rglob("*.safetensors"))


async def test_embedding_done_before_an_interruption_is_not_done_again(tiny, tmp_path):
    class Canceller(Observer):
        def embedding(self, video, done_seconds, total_seconds):
            if done_seconds > 30:
                call.cancel()

    async def count_embedding(grounder):
        encoder = (await grounder._pipeline.get()).evidence._encoder
        embed = encoder.embed_runs
        encoder.embed_runs = lambda runs: embedded.append(sum(map(len, runs))) or embed(runs)

    video, embedded = write_numbered(tmp_path / "v.mp4", 60, fps=3), []
    options = tiny | {"cache_dir": tmp_path, "min_change": 0}
    async with AsyncGrounder(**options, observer=Canceller()) as grounder:
        await count_embedding(grounder)
        call = asyncio.create_task(grounder.ground(video, "bars"))
        await asyncio.wait([call])
        assert call.cancelled()
    async with AsyncGrounder(**options) as grounder:
        await count_embedding(grounder)
        assert_well_formed(await grounder.ground(video, "bars"))
    assert 180 <= sum(embedded) <= 180 + 16  # one batch may have been under way
    assert len(list(tmp_path.glob("embeddings-v1/*"))) == 1


async def test_a_copy_is_grounded_though_the_file_whose_scan_it_shared_is_deleted(tiny, tmp_path):
    class Deleter(Observer):
        def embedding(self, video, *_):
            if all(path.exists() for path in copies):
                os.remove(video)  # noqa: PTH107

    first = write_numbered(tmp_path / "a.mp4", 600, fps=3)
    copies = [first, tmp_path / "b.mp4"]
    shutil.copy(*copies)
    async with AsyncGrounder(**tiny, cache_size=0, observer=Deleter()) as grounder:
        results = await grounder.ground_many((path, "bars") for path in copies)
    assert [result.error is None for result in results] == [path.exists() for path in copies]


def test_other_sampling_is_not_served_from_the_cache(grounder, tiny, clip):
    grounder.ground(clip, "a cat")
    with Grounder(**tiny, sample_fps=1) as coarse:
        assert {k.time_seconds % 1 for k in coarse.ground(clip, "a cat").keyframes} == {0.5}


def test_a_cache_that_cannot_be_written_costs_only_time(tiny, clip, caplog):
    with Grounder(**tiny, cache_dir=clip) as grounder:
        assert_well_formed(grounder.ground(clip, "a cat"))
    assert "cannot write to the cache" in caplog.text


async def test_an_unusable_answer_leaves_the_decision_to_similarity(tiny, clip, monkeypatch):
    async with AsyncGrounder(**tiny) as grounder:
        monkeypatch.setattr(
            TransformersEngine, "generate", lambda *_: asyncio.sleep(0, Answer([], 0))
        )
        result = await grounder.ground(clip, "a cat", method="paper")
        assert result.moments == (await grounder.ground(clip, "a cat", method="similarity")).moments
    assert "unusable" in result.warnings[0]


async def test_the_blocking_grounder_works_inside_a_running_loop(grounder, clip):
    assert_well_formed(grounder.ground(clip, "a cat"))


async def test_closing_fails_calls_in_progress_and_later_ones(tiny, clip):
    async with AsyncGrounder(**tiny) as grounder:
        call = asyncio.create_task(grounder.ground(clip, "a cat"))
        await asyncio.sleep(0.01)
    for failing in (call, grounder.ground(clip, "a cat")):
        with pytest.raises(EngineError, match="closed"):
            await failing


@pytest.mark.parametrize(
    ("option", "other", "message"),
    [("encoder", "model", "not a dual encoder"), ("model", "encoder", "not a vision-language")],
)
def test_the_wrong_kind_of_model_is_refused(tiny, option, other, message):
    with pytest.raises(ModelError, match=message), Grounder(**tiny | {option: tiny[other]}):
        pass


def test_a_cpu_embeds_every_frame_only_for_a_named_model(tiny, clip, tmp_path):
    with Grounder(encoder=tiny["encoder"], device="cpu", cache_dir=tmp_path) as grounder:
        grounder.embed(clip)
    with Grounder(**tiny, cache_dir=tmp_path) as grounder:
        grounder.embed(clip)
    cache = EmbeddingCache(tmp_path, 0)
    sparse, dense = sorted(len(cache.read(key).regions) for key in cache.keys())  # noqa: SIM118
    assert sparse < dense == 27


def test_the_models_votes_reach_the_answer_and_its_illustration(tiny, clip):
    def drawn(grounder, result, **options):
        return grounder.illustrate(clip, result, **options).similarity

    options = {"route": "slow", "model_weight": 1}
    with Grounder(**tiny) as grounder:
        plain = grounder.ground(clip, "a cat", model_weight=0)
        voted = grounder.ground(clip, "a cat", **options)
        curves = drawn(grounder, plain), drawn(grounder, voted)
    assert voted.moments != plain.moments
    assert max(abs(one - other) for one, other in zip(*curves, strict=True)) > 0.1
    with Grounder(**tiny) as another:
        assert drawn(another, voted, **options) == curves[1]


def test_every_public_call_explains_its_arguments():
    calls = [getattr(Grounder, name) for name in vars(Grounder) if not name.startswith("_")]
    for call in [AsyncGrounder, *filter(inspect.isfunction, calls)]:
        names = set(inspect.signature(call).parameters) - {"self"}
        assert names <= set(re.findall(r"\w+", call.__doc__)), call


@pytest.mark.parametrize("method", ["refined", "paper"])
def test_a_range_is_all_that_is_embedded_and_results_keep_the_videos_times(tiny, tmp_path, method):
    video, watcher = write_numbered(tmp_path / "v.mp4", 1000, fps=1), Watcher()
    with Grounder(**tiny, cache_dir=tmp_path, observer=watcher) as grounder:
        result = grounder.ground(video, "bars", method=method, from_seconds="10:00", to_seconds=610)
        with pytest.raises(LimitError, match="nothing from 1,000 s"):
            grounder.ground(video, "bars", from_seconds=1000)
    assert_well_formed(result)
    times = [*result.moments[0].span, *(one.time_seconds for one in result.keyframes)]
    assert all(600 <= time <= 610 for time in [*times, *(done for _, done in watcher.scanned)])
    assert result.duration_seconds == 1000


def test_a_range_of_an_embedded_video_is_not_decoded_and_is_never_taken_for_the_whole(
    tiny, clip, tmp_path
):
    options = tiny | {
        "cache_dir": tmp_path,
        "observer": (watcher := Watcher()),
        "max_level_drop": 9,
    }
    with Grounder(**options) as grounder:
        part, whole = (grounder.ground(clip, "a", to_seconds=end) for end in (2.5, None))
    watcher.scanned.clear()
    with Grounder(**options) as grounder:
        later = grounder.ground(clip, "a", from_seconds=4.1)
        with pytest.raises(SettingsError, match="times in one video"):
            grounder.search(tmp_path, "a", from_seconds=1)
    assert [one.moments[0].span for one in (part, whole, later)] == [(0, 2.5), (0, 9), (4.1, 9)]
    assert not watcher.scanned


def test_an_encoder_with_no_calibration_says_so_until_it_is_given_one(tiny, clip):
    with Grounder(**tiny | {"found_threshold": None}) as grounder:
        assert "no calibration" in grounder.ground(clip, "a cat").warnings[0]
        assert not grounder.ground(clip, "a cat", score_shift=0.5).warnings
