"""A query's evidence, with any order that it states and the video bears out."""

import asyncio
from collections.abc import Awaitable, Callable

from dart_vtg.order.alignment import Aligner, Evidence, contrast
from dart_vtg.order.wording import ordinal, splits
from dart_vtg.spans import Curve


async def ordered_evidence(
    query: str, aligner: Aligner, curve_of: Callable[[str], Awaitable[Curve]]
) -> Evidence | None:
    if proposals := splits(query):
        texts = list({text: 0 for one in proposals for text in (one.target, one.anchor)})
        curves = dict(zip(texts, await asyncio.gather(*map(curve_of, texts)), strict=True))
        best = max(proposals, key=lambda one: contrast(curves[one.target], curves[one.anchor]))
        return aligner.aligned(curves[best.target], best.relation, curves[best.anchor])
    if counted := ordinal(query):
        return aligner.counted(await curve_of(counted[0]), counted[1])
    return None
