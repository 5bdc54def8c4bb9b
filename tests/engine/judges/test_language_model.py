"""When the model loads, and what it is shown. tests/bench/test_skill.py has what its skill does."""

import re

import pytest

from dart_vtg import Grounder, Observer, Prompts
from dart_vtg.judges.backends.messages import Answer, Token
from dart_vtg.judges.backends.transformers_engine import TransformersEngine
from dart_vtg.judges.language_model import LanguageModelJudge
from dart_vtg.models import checkpoint
from dart_vtg.video.messages import Frame
from tests.support.clips import number_of, write_numbered


class Loads(Observer):
    def __init__(self):
        self.models = []

    def loading(self, setup):
        self.models.append(setup.model)


def test_the_default_model_of_a_cpu_is_never_fetched(tiny_clip, clip, monkeypatch):
    monkeypatch.setattr(checkpoint, "hf_hub_download", lambda name, *_: pytest.fail(name))
    with Grounder(encoder=tiny_clip, device="cpu") as grounder:
        result = grounder.ground(clip, "a cat")
        assert grounder.stage_seconds["model"] == 0
    assert result.keyframes
    assert 0 < result.spectral_entropy < 1
    assert (result.usage.prompt_tokens, result.reasoning) == (0, None)


@pytest.mark.parametrize(
    "options", [{"method": "paper"}, {"route": "fast"}, {"model_weight": 0.01}], ids=str
)
def test_a_weak_model_loads_once_when_a_call_first_needs_it(unasked, clip, options):
    with Grounder(**unasked, observer=(loads := Loads())) as grounder:
        before = grounder.ground(clip, "a cat")
        assert loads.models == [None]
        asked = grounder.ground_many([(clip, "a cat"), (clip, "a dog")], **options)
        assert grounder.ground(clip, "a cat") == before
    assert loads.models == [None, unasked["model"]]
    assert all(result.usage.prompt_tokens for result in asked)


@pytest.mark.parametrize(
    "hook", [{"router": lambda _: "fast"}, {"prompts": Prompts()}, {"selector": lambda _: [0]}]
)
def test_a_callers_own_code_has_a_weak_model_run(unasked, clip, hook):
    with Grounder(**unasked, **hook) as grounder:
        assert grounder.ground(clip, "a cat").usage.prompt_tokens


@pytest.mark.parametrize("route", ["fast", "slow"])
def test_each_time_is_shown_with_its_own_picture(tiny, tmp_path, monkeypatch, route):
    """Also where few frames were embedded, and in the second look at the edges."""
    prompts = []

    async def generate(_, request):
        prompts.append(request.parts)
        count = sum(isinstance(part, Frame) for part in request.parts)
        roles = (["before", "start", *["after"] * count])[:count]
        text = "Analysis: x" + "".join(f"\n{n}: {role}" for n, role in enumerate(roles, 1))
        return Answer([Token(text, 1, [(text, 1)])], 0)

    monkeypatch.setattr(TransformersEngine, "generate", generate)
    video = write_numbered(tmp_path / "v.mp4", 30, fps=6)
    with Grounder(**tiny, min_change=1, model_weight=1) as grounder:
        grounder.ground(video, "bars", route=route, selection="uniform", fixed_keyframes=5)
    assert len(prompts) == (2 if route == "slow" else 1)
    for parts in prompts:
        times = [float(re.search(r"at (\S+) s", label)[1]) for label in parts[:-1:2]]
        shown = [number_of(frame.pixels) / 6 for frame in parts[1::2]]
        assert shown == pytest.approx(times, abs=1 / 6 + 0.05)
        assert len(set(shown)) == len(shown) > 4


@pytest.fixture
def votes_for(tiny, clip, monkeypatch):
    """The judge's votes, were the model to say this of keyframes at 1.5, 4.5 and 7.5 s."""
    verdicts, judge = [], LanguageModelJudge.judge

    async def watched(*arguments):
        verdicts.append(await judge(*arguments))
        return verdicts[-1]

    def votes_for(text, weight, rival=None):
        async def generate(*_):
            return Answer([Token(text, 0.9, [(text, 0.9), (rival or text, 0.1)])], 0)

        monkeypatch.setattr(TransformersEngine, "generate", generate)
        options = {"selection": "uniform", "fixed_keyframes": 3, "context_frames": 0}
        grounder.ground(clip, "a cat", route="fast", model_weight=weight, **options)
        return verdicts[-1].votes

    monkeypatch.setattr(LanguageModelJudge, "judge", watched)
    with Grounder(**tiny) as grounder:
        yield votes_for


def test_not_there_casts_doubt_as_far_as_the_model_is_trusted(votes_for):
    assert votes_for("Not there", 1, rival="From").doubt == pytest.approx(2.197, abs=1e-3)  # ln 9
    assert 0 < votes_for("Not there", 0.001, rival="From").doubt < 0.1
    assert votes_for("From 1.5 s to 4.5 s", 1, rival="Not").doubt == 0


@pytest.mark.parametrize(
    ("text", "signs"),
    [("From 1.5 s to 7.5 s", [-1, 1, 1, -1]), ("From 0.0 s to 4.5 s", [1, 1, -1, -1])],
)
def test_an_event_reaches_the_windows_end_only_if_the_model_says_so(votes_for, text, signs):
    votes = votes_for(text, 1)
    assert votes.values[[0, 9, 18, 26]] == pytest.approx(signs, abs=0.2)
