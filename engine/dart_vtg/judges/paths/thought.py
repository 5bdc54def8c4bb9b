"""Generic chain of thought, which the paper compares with its markup: free text, then times."""

from dart_vtg.judges.backends.messages import Answer
from dart_vtg.judges.paths.fast import FastPath
from dart_vtg.judges.paths.reading import FREE_CHARACTER, FREE_LENGTHS, Reading, Scene

_LEAD = "Reasoning: "


class ThoughtPath(FastPath):
    priority = 1

    def grammar(self, scene: Scene, max_tokens: int) -> str:
        least, most = FREE_LENGTHS
        room = min(max_tokens - self.least_tokens(scene) + least, most)
        times = super().grammar(scene, max_tokens).replace('root ::= " "?', "times ::=", 1)
        return f'root ::= " "? "{_LEAD}" {FREE_CHARACTER}{{1,{room}}} "\\n" times\n{times}'

    def least_tokens(self, scene: Scene) -> int:
        return super().least_tokens(scene) + len(f"{_LEAD}\n") + FREE_LENGTHS[0]

    def read(self, answer: Answer, scene: Scene) -> Reading | None:
        thought = answer.text.partition("\n")[0]
        reading = self.read_times(answer, len(thought) + 1, scene)
        return reading and reading._replace(reasoning=thought.partition(_LEAD)[2].strip())
