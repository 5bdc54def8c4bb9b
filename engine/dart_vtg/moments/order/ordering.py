"""A query's proposal, with any order that it states and the video bears out."""

import asyncio
from collections.abc import Awaitable, Callable

from dart_vtg.moments.order.alignment import Aligner, Proposal, contrast
from dart_vtg.moments.order.wording import ordinal, splits
from dart_vtg.video.timeline import Curve


async def ordered(
    query: str, whole: Curve, aligner: Aligner, curve_of: Callable[[str], Awaitable[Curve]]
) -> Proposal:
    """`whole` is the curve of the query as it stands."""
    if proposals := splits(query):
        texts = list({text: 0 for one in proposals for text in (one.target, one.anchor)})
        curves = dict(zip(texts, await asyncio.gather(*map(curve_of, texts)), strict=True))
        best = max(proposals, key=lambda one: contrast(curves[one.target], curves[one.anchor]))
        target, anchor = curves[best.target], curves[best.anchor]
        if aligner.shows(target) and not aligner.shows(anchor):
            return Proposal(
                whole, warnings=(f'"{best.anchor}" was not seen, so no order was followed',)
            )
        # An order that the curves cannot settle is all the more one for the slow path.
        unsettled = Proposal(whole, is_ordered=aligner.shows(target, anchor))
        return aligner.aligned(target, best.relation, anchor) or unsettled
    if counted := ordinal(query):
        return aligner.counted(await curve_of(counted[0]), counted[1])
    return Proposal(whole)
