"""Where a query's answer is looked for."""

from enum import Enum, auto

from dart_vtg.moments.speech.wording import request_of
from dart_vtg.query import Query
from dart_vtg.settings import Settings


class Senses(Enum):
    PICTURE = auto()
    SPEECH = auto()
    BOTH = auto()  # one part is seen while another is said
    EITHER = auto()  # the whole query may be seen or said
    OPEN = auto()  # likewise, but nothing is transcribed for it, and the picture has the first say

    @property
    def transcribes(self) -> bool:
        return self not in {Senses.PICTURE, Senses.OPEN}


def senses_of(query: Query) -> Senses:
    return senses_for(query.text, query.settings, query.image is not None)


def senses_for(text: str, settings: Settings, has_image: bool = False) -> Senses:
    evidence, request = settings.evidence, request_of(text)
    # The paper's method is there to be compared with, and knows only frames.
    if evidence == "picture" or (evidence == "auto" and settings.chosen_method.takes_whole_video):
        return Senses.PICTURE
    if evidence == "speech":
        return Senses.SPEECH
    if request.is_spoken:
        return Senses.BOTH if request.seen or has_image else Senses.SPEECH
    if has_image:
        return Senses.BOTH if evidence == "both" else Senses.PICTURE
    return Senses.EITHER if evidence == "both" else Senses.OPEN
