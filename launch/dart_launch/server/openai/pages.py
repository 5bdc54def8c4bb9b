"""A page of a list, as the `openai` client walks through it."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    object: Literal["list"] = "list"
    data: list[Item]
    first_id: str | None
    last_id: str | None
    has_more: bool

    @classmethod
    def of(cls, items: Sequence[Any], limit: int) -> Self:
        page = list(items[:limit])
        first_id, last_id = (page[0].id, page[-1].id) if page else (None, None)
        return cls(data=page, first_id=first_id, last_id=last_id, has_more=len(items) > limit)
