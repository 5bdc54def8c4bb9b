"""The English of order, as patterns over lower-case text."""

import re


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'])(?:{pattern})(?![\w'])")


_LATER = (
    r"afterwards?|after|subsequent to|subsequently|later than|later on than|later on|later|"
    r"(?:in the wake|on the heels|in the aftermath) of|preceded by|following on from|following|"
    r"follows|succeeding|succeeds|as soon as|once|since|"
    r"post(?=-(?!it\b))|(?<![^,.;] )(?:skip|go|get|move) past"
)
_EARLIER = (
    r"beforehand|before|(?:prior|previous) to|(?:earlier|sooner) than|earlier on|earlier|"
    r"(?:ahead|in advance) of|(?:lead(?:s|ing)[ -]up|in the (?:run|lead|build)[ -]up) to|"
    r"lead(?:s|ing) into|preceding|precedes|(?:up )?until|(?<!the )till|pre(?=-(?!heat))|previously"
)
CONNECTIVE = _words(
    rf"(?P<later>{_LATER})|(?P<earlier>{_EARLIER})|(?P<sequence>followed by|then|next(?! to| door))"
)
# Other ways of saying "after" and "before", each with what it is rewritten to.
PARAPHRASES = [
    (_words(pattern), plain)
    for pattern, plain in [
        (r"not? (?:after|later than) (.{1,200}?)(?:,? but (?:before|earlier))?$", r"before \1"),
        (
            r"not? (?:before|until|earlier than) (.{1,200}?)(?:,? but (?:after|later))?$",
            r"after \1",
        ),
        (
            r"(?:when|while|where|with) (.{1,200}?) (?:(?:is|has) )?(?:still|yet) to \w+",
            r"before \1",
        ),
        (
            r"(?:when|while|where) (.{0,200}?)(?:ha(?:s|ve)|is|did)(?:n't| not)(?= .*yet| yet)"
            r"(?: yet)?(.{0,200}?)(?: yet)?\W{0,3}$",
            r"before \1\2",
        ),
        (
            r"(?:when|now that|with) (.{1,200}?) (?:is|has|was|had) (?:already \w+|"
            r"over|done|ended|finished|passed|gone)(?=[,.;:?]|$)",
            r"after \1",
        ),
        (
            r"^(?:\w+ )?(?:back(?:wards?)?|rewind\w*) from (.{1,200}?),? (?:to|and|until)",
            r"before \1,",
        ),
        (
            r"^(?:\w+ )?(?:forwards?|onwards?|on|ahead) from (.{1,200}?),? (?:to|and|until)",
            r"after \1,",
        ),
        (r"^(?:start\w* )?from (.{1,200}?),? (?:\w+ )?back(?:wards?)? to", r"before \1,"),
        (r"^(?:start\w* )?from (.{1,200}?),? (?:\w+ )?(?:forwards?|ahead|on) to", r"after \1,"),
    ]
]
IDIOM = _words(
    r"(?:look|chas|run|ran|nam|tak|took|sought|clean(?:s|ed|ing)? up)(?:e|es|s|ed|n?ing)? after|"
    r"after (?:all|dark|hours)|(?:stand|stood|kneel|knelt|bow)(?:s|ed|ing)? before(?= an? | the )|"
    r"before[ -]and[ -]after|(?:at|all at|just this) once|once (?:more|again|upon|in a)|"
    r"(?:never|ever) (?:seen )?before|(?:now|back) (?:and )?then|the following(?: \w+)?(?=:)|"
    r"once(?= and )|ever after|before (?:i|you) forget"
)
# "After that", "before it": the word points back at an event that was already named.
POINTS_BACK = re.compile(r"(?:that|this|it|which|there)\b(?! (?:is|was)\b)(?: (?:point|moment))?")
ADVERB = _words(r"afterwards?|subsequently|later(?: on)?|beforehand|earlier(?: on)?|previously")
VERB = _words("follows|precedes|succeeds")
RELATIVE = _words(r"that|which|when|where|one|is|gets")
WHERE = re.compile(r" in the (?:video|clip|footage|recording|timeline)\b")
ASIDE = re.compile(r"\w.*(?:\(| (?:with|where|when|that has) )")
REQUEST = _words(
    r"find|show me|give me|locate|want|need|(?:jump|go|skip|take me) to|look(?:ing)? for"
)
WISH = _words(r"the (former|latter|first|second)(?= one\b|\W{0,3}$)")
PUNCTUATION = re.compile(r"[,;:?!()\u2013\u2014]|\.(?!\d)| - ")
# Words about the search or about time, which describe nothing in the picture.
_FILLER = (
    r"(?:we|i|you)'ve|(?:there|it|that|what|where)'s|ok|okay|go|pull up|retrieve|remember|plays?|"
    r"a (?:little|bit|while)|at some point|the (?:latter|former)|either|the$|an?$|"
    r"please|can|could|would|you|i'm|i'd|i|am|we|me|find|show|give|get|locate|want|need|like|"
    r"jump to|skip to|go to|take me to|look(?:ing)? for|see|seen|saw|search for|to|when|where|what|"
    r"which|does|do|is|are|was|were|has|have|had|been|it|that|this|and|but|only|just|right|so|"
    r"immediately|directly|shortly|sometime|some time|already|still|first|second|again|there|of|"
    r"(?:the|a|that|its) (?:(?:first|second|last|other|same) )?"
    r"(?:part|bit|scene|clip|moment|shot|one|time|instance|occurrence|appearance|segment|point)|"
    r"from|than|kindly|identify|return|showing|"
    r"comes?|came|coming|happen(?:s|ed|ing)?|occur(?:s|red|ring)?|"
    r"appear(?:s|ed|ing)?|shown|shows up|ends?|ended|finish(?:es|ed)|over|done|starts?|begins?|with"
)
LEADING_FILLER = re.compile(rf"(?:(?:{_FILLER})(?![\w'])|[\W_])*")
TRAILING_FILLER = re.compile(rf"(?:(?<![\w'])(?:{_FILLER})|[\W_])$")
ORDINAL = _words(r"(?:for )?(?:the )?(first|second|third|fourth|last|final) time")
PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1, "final": -1}
