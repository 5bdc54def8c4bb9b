"""Simulated language models of known skill, which answer real prompts in Mistral's tokens."""

import re
from collections import defaultdict
from contextvars import ContextVar
from itertools import combinations
from random import Random
from typing import NamedTuple

import numpy as np
import xgrammar
from scipy.special import ndtr

from dart_vtg import Role
from dart_vtg.judges.backends.chat import segments_in
from dart_vtg.judges.backends.messages import Answer, Token
from dart_vtg.judges.native_video.spans import NO_SPANS
from dart_vtg.models.prompts import NOT_THERE
from dart_vtg.video.timeline import Span

EDGE_ERROR, BLUNDERS = 0.3, 0.15  # of the good model: in event lengths, and a share of queries
_LEAST_SPREAD_SECONDS = 0.3


class Belief(NamedTuple):
    """Where a model takes the event to be, and how widely it spreads each edge's probability."""

    span: Span | None  # None for a model to which all tokens are alike
    spread_seconds: float = 0


BELIEF = ContextVar("belief", default=Belief(None))  # noqa: B039 (immutable)


def random(truth, duration, chance):
    return Belief(None)


def perfect(truth, duration, chance):
    return Belief(truth, _LEAST_SPREAD_SECONDS)


def bluffing(truth, duration, chance):
    """As sure as the good one, of a random place."""
    length = min(truth.end_seconds - truth.start_seconds, duration)
    start = chance.uniform(0, duration - length)
    return Belief(Span(start, start + length), max(EDGE_ERROR * length, _LEAST_SPREAD_SECONDS))


def good(truth, duration, chance):
    anywhere = bluffing(truth, duration, chance)
    if chance.random() < BLUNDERS:
        return anywhere
    error = EDGE_ERROR * (truth.end_seconds - truth.start_seconds)
    edges = sorted(min(max(chance.gauss(edge, error), 0), duration) for edge in truth)
    return anywhere._replace(span=Span(*edges))


MODELS = {model.__name__: model for model in (random, bluffing, good, perfect)}


class SimulatedModel:
    """A back end that answers greedily from the caller's `BELIEF`."""

    def __init__(self, chat):
        self.chat, self.context_tokens = chat, chat.context_tokens
        self._grammars = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), cache_enabled=False)

    async def generate(self, request):
        prompt = "".join(part for part in request.parts if isinstance(part, str))
        times = re.findall(r"Frame \d+ at (\S+) s:", prompt)
        belief, chance = BELIEF.get(), Random(prompt)
        if segments := segments_in(request.parts):
            [(frames, fps, first)] = segments
            labels = [f"{(first + index) / fps:.1f}" for index in range(len(frames) + 1)]
            steps = _pairs(labels, belief, "[[{}, {}]]", NO_SPANS)
        elif "Analysis" in request.grammar:
            steps = _markup(list(map(float, times)), belief)
        else:
            window = re.search(r"from (\S+) s to (\S+) s", prompt).groups()
            labels, absent = sorted({*window, *times}, key=float), f" {NOT_THERE}"
            steps = _pairs(labels, belief, " From {} s to {} s", absent * (NOT_THERE in prompt))
        tokens, choice = [], None
        while options := _next(steps, choice):
            choice = self._spell(options, tokens, belief.span is None, chance)
        answer = Answer(tokens, 0)
        grammar = self._grammars.compile_grammar(request.grammar)
        matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
        assert matcher.accept_string(answer.text) and matcher.is_terminated(), answer.text
        return answer

    async def check_health(self):
        pass

    async def aclose(self):
        pass

    def _spell(self, options, tokens, is_flat, chance):
        """Adds the tokens of one of these weighted texts, each the likeliest after the last."""
        tokenizer = self.chat.tokenizer
        # After a word, so that the tokenizer adds no space of its own.
        encoded = tokenizer([f"。{text}" for text in options], add_special_tokens=False).input_ids
        lead = len(tokenizer.encode("。", add_special_tokens=False))
        left = {
            text: list(map(self.chat.token_text, ids[lead:]))
            for text, ids in zip(options, encoded, strict=True)
        }
        while all(left.values()):
            weights = defaultdict(float)
            for text, pieces in left.items():
                weights[pieces[0]] += options[text]
            if is_flat:
                weights = {piece: chance.uniform(0.95, 1.05) for piece in weights}
            chances = {piece: own / sum(weights.values()) for piece, own in weights.items()}
            best = max(chances, key=chances.get)
            tokens.append(Token(best, chances[best], list(chances.items())))
            left = {text: pieces[1:] for text, pieces in left.items() if pieces[0] == best}
        return next(iter(left))


def _next(steps, choice):
    try:
        return steps.send(choice)
    except StopIteration:
        return None


def _pairs(labels, belief, form, absent):
    """Yields the weighted texts that may come next, and is sent the one that was chosen."""
    span, spread = belief.span or Span(0, 0), belief.spread_seconds or np.inf
    times = np.array(labels, float)
    # A label stands for all the times that are nearest to it.
    edges = np.concatenate([[-1e9], (times[1:] + times[:-1]) / 2, [1e9]])
    starts, ends = (np.diff(ndtr((edges - edge) / spread)) + 1e-9 for edge in span)
    options = {
        form.format(labels[i], labels[j]): starts[i] * ends[j]
        for i, j in combinations(range(len(labels)), 2)
    }
    if absent:
        is_in_view = span.start_seconds < times[-1] and span.end_seconds > times[0]
        options[absent] = sum(options.values()) * (0.05 if is_in_view else 20)
    yield options


def _markup(times, belief):
    span, spread, roles = belief.span or Span(0, 0), belief.spread_seconds or np.inf, list(Role)
    yield {" Analysis: One event.": 1}
    role = Role.BEFORE
    for number, time in enumerate(times, 1):
        begun, over = (ndtr((time - edge) / spread) for edge in span)
        is_last = number == len(times) or times[number] > span.end_seconds
        likeliest = Role.START if role == Role.BEFORE else Role.END if is_last else Role.DURING
        weights = dict.fromkeys(roles, 0.05 * (begun - over)) | {
            Role.BEFORE: 1 - begun,
            likeliest: 0.9 * (begun - over),
            Role.AFTER: over,
        }
        yield {f"\n{number}:": 1}
        allowed = roles[roles.index(role) :]
        role = Role((yield {f" {one}": weights[one] + 1e-9 for one in allowed}).strip())
