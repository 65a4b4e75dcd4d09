"""Request schemas of the review page."""

from typing import Annotated, Literal

import msgspec

from clinie.common.errors import InputError
from clinie.labels.label import LabelKey
from clinie.storage.review_store import ReviewDecision

QueueName = Literal["ranked", "sample", "second", "disagreements", "mine", "pages"]


class ReviewRequest(msgspec.Struct, frozen=True, rename={"study_code": "code", "selection_offset": "near"}):
    category: str = ""
    label: str = ""
    queue: QueueName = "ranked"
    study_code: str = ""
    """The displayed record."""
    page: int | None = None
    """The displayed page's zero-based index across the record's documents."""
    skipped: tuple[str, ...] = ()
    reply: ReviewDecision = "yes"
    text: str = ""
    selection_offset: int = 0
    """The character offset in the page at which `text` was selected."""
    every: bool = False

    @property
    def key(self) -> LabelKey:
        return LabelKey(self.category, self.label)


class PageImageRequest(msgspec.Struct, frozen=True):
    document: Annotated[str, msgspec.Meta(pattern=r"^D\d{1,12}$")]
    page: Annotated[int, msgspec.Meta(ge=1, le=10**9)]


def decode_request[T](body: bytes, request_type: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=request_type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(str(error)) from None
