from itertools import product

import numpy as np
import pytest
import xgrammar

from dart_vtg import Role
from dart_vtg.judges.backends.messages import Answer, Token
from dart_vtg.judges.paths.markup import span_of_roles
from dart_vtg.judges.paths.reading import Scene
from dart_vtg.video.timeline import Span
from tests.support.model_requests import FAST, SLOW

SCENE = Scene([2.0, 4.0, 10.0], Span(0, 12.04))


def allowed_by(grammar):
    compiled = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([])).compile_grammar(grammar)

    def allows(text):
        matcher = xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True)
        return matcher.accept_string(text) and matcher.is_terminated()

    return allows


def answer(*tokens):
    return Answer([Token(t, 1, [(t, 1)]) if isinstance(t, str) else t for t in tokens], 0)


def markup(roles, analysis="It jumps."):
    return f"Analysis: {analysis}" + "".join(f"\n{n}: {role}" for n, role in enumerate(roles, 1))


def test_fast_grammar_allows_exactly_the_shown_times_in_order():
    allows = allowed_by(FAST.grammar(SCENE, 512))
    shown = ["0.0", "2.0", "4.0", "10.0", "12.0"]
    for start, end in product([*shown, "3.0", "13.0"], repeat=2):
        expected = {start, end} <= set(shown) and float(start) < float(end)
        assert allows(f"From {start} s to {end} s") == expected


def choice(chosen, **others):
    """A token, and the probabilities of those that lost to it."""
    own = 1 - sum(others.values())
    return Token(chosen, own, [(chosen, own), *others.items()])


def test_fast_answer_gives_exact_times_and_the_chance_of_lying_inside_between_them():
    start, end = choice("4", **{"2": 0.3, "0": 0.1}), choice("2", **{"0": 0.25})
    reading = FAST.read(answer("From ", start, ".0 s to ", "1", end, ".0 s"), SCENE)
    assert reading.span == (4, 12.04)
    assert reading.inside == pytest.approx({1: 0.1, 3: 0.4, 7: 1, 11.02: 0.75})


def test_the_point_that_tells_one_second_from_twelve_counts():
    scene = Scene([1.0, 5.0, 12.3], Span(0, 20))
    reading = FAST.read(answer("From ", "1", choice(".", **{"2": 0.4}), "0 s to 20.0 s"), scene)
    assert reading.inside == pytest.approx({0.5: 0, 3: 0.6, 8.65: 0.6, 16.15: 1})


def test_doubt_between_neighbours_leaves_a_model_sure_and_even_chances_do_not():
    scene = Scene([float(second) for second in range(1, 9)], Span(0, 9))

    def votes(starts, ends):
        start = choice("3", **dict(zip("01245678", starts, strict=True)))
        end = choice("7", **dict(zip("45689", ends, strict=True)))
        reading = FAST.read(answer("From ", start, ".0 s to ", end, ".0 s"), scene)
        return reading.votes_at(np.array([0.5, 5, 8.5]))

    near = [0.001, 0.001, 0.3, 0.3, *[0.001] * 4], [0.001, 0.001, 0.3, 0.3, 0.001]
    assert votes(*near) == pytest.approx([-1, 1, -1], abs=0.02)
    assert votes([1 / 9] * 8, [1 / 6] * 5) == pytest.approx([0, 0, 0])


def test_not_there_is_an_answer_only_where_it_is_allowed():
    scene = SCENE._replace(may_be_absent=True)
    assert allowed_by(FAST.grammar(scene, 512))("Not there")
    assert not allowed_by(FAST.grammar(SCENE, 512))("Not there")
    reading = FAST.read(answer(choice(" Not", **{" From": 0.2}), " there"), scene)
    assert (reading.span, reading.absent) == (None, pytest.approx(0.8))


def test_fast_path_can_answer_for_the_shortest_video():
    scene = Scene([0.0], Span(0, 0.04))
    assert allowed_by(FAST.grammar(scene, 512))("From 0.0 s to 0.1 s")
    assert FAST.read(answer("From 0.0 s to 0.1 s"), scene).span == (0, 0.04)


def test_markup_grammar_allows_exactly_a_role_for_each_frame_never_going_backwards():
    allows, order = allowed_by(SLOW.grammar(SCENE, 512)), list(Role)
    for roles in product(order, repeat=3):
        assert allows(markup(roles)) == (sorted(roles, key=order.index) == list(roles))
    assert not allows(markup(["start", "end"]))


@pytest.mark.parametrize(("frames", "budget"), [(3, 90), (24, 512)])
def test_the_longest_markup_fits_the_budget_at_a_token_a_character(frames, budget):
    allows = allowed_by(SLOW.grammar(Scene(list(range(frames)), Span(0, 30)), budget))
    answers = [" " + markup(["during"] * frames, "x" * length) for length in range(1, budget)]
    assert max(len(text) for text in answers if allows(text)) == budget - 1


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ("start start end", (2, 10)),
        ("before during end", (4, 10)),
        ("start during after", (2, 4)),
        ("end end after", (2, 4)),
        ("before start after", (3, 7)),
        ("end after after", (1, 3)),
        ("before before start", (7, 11.02)),
        ("before before after", None),
    ],
)
def test_incomplete_markup_still_gives_a_span(roles, expected):
    assert span_of_roles([Role(role) for role in roles.split()], SCENE) == expected


def test_markup_evidence_weighs_the_roles_that_the_model_nearly_chose():
    first = Token(" bef", 0.5, [(" bef", 0.5), (" start", 0.2), (" d", 0.1), (" ", 0.2)])
    reading = SLOW.read(
        answer("Analysis: 1: end\n1:", first, "ore\n2: ", "end", "\n3: ", "after"), SCENE
    )
    assert reading.inside == pytest.approx({2: 0.3 / 0.8, 4: 1, 10: 0})
    assert (reading.roles, reading.reasoning) == (["before", "end", "after"], "1: end")


def test_markup_puts_the_event_between_a_frame_before_it_and_one_after():
    def read(roles):
        return SLOW.read(answer(markup(roles.split())), SCENE)

    between = read("before before after")
    assert (between.inside, between.absent) == ({2: 0, 4: 0, 7: 1, 10: 0}, 0)
    assert read("before before before").absent == 1


@pytest.mark.parametrize("path", [FAST, SLOW])
@pytest.mark.parametrize(
    "text", ["", "10:00 to 10", "From 4.0 s to 2.0 s", markup(["end", "maybe", "end"])]
)
def test_an_answer_that_escaped_its_grammar_is_unusable(path, text):
    assert path.read(answer(text), SCENE) is None
