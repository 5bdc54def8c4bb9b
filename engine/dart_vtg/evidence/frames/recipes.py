"""How frames become features, which names them in the cache and in an index."""

from typing import NamedTuple

# Raise it when a sparse pass would choose other frames, and keep the old name among the recipes.
_SPARSE = "sparse-1"


class Recipe(NamedTuple):
    dtype: str
    thinning: float | str  # the least change that is embedded, or the name of a sparse pass


def recipes(dtype: str, min_change: float, is_sparse: bool, embeds_all: bool) -> list[Recipe]:
    """The one to make, then those of earlier releases, whose stored features stay in use."""
    own = Recipe(dtype, (0.0 if embeds_all else _SPARSE) if is_sparse else min_change)
    others = [Recipe(dtype, min_change)]
    if dtype == "int8":  # which also takes what a GPU has embedded
        others = [Recipe("bfloat16", min_change), Recipe("float32", min_change)]
        others += [Recipe("bfloat16", 0.0), Recipe("float16", 0.0)] * is_sparse
    return list(dict.fromkeys([own, *others]))
