"""`--image`, which `ground` and `search` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from dart_vtg.errors import QueryError

if TYPE_CHECKING:
    from dart_vtg.query import Asked
    from dart_vtg.query_image import QueryImage

Images = Annotated[
    list[str] | None,
    typer.Option("--image", metavar="FILE", help="A picture to look for, alone or with a QUERY."),
]


def queries_of(texts: list[str], paths: list[str]) -> "tuple[list[Asked], QueryImage | None]":
    """What is asked, and any image that goes with each of those. Refuses one that is unreadable."""
    from dart_vtg.query_image import QueryImage

    if not texts and not paths:
        raise QueryError("say what to look for: a QUERY in quotes, or --image FILE")
    if texts and len(paths) > 1:
        raise QueryError("a QUERY goes with one --image; several can only be given alone")
    images = list(map(QueryImage.of, paths))
    return ([*texts], next(iter(images), None)) if texts else ([*images], None)
