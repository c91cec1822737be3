"""Read a paged list whole, although it may change between any two requests.

The API pages by offset, so a deletion moves every later record up. Read from the front, one of them slips onto a page
that is already done and is lost. Read from the back, it is only seen twice; and a new record, with the highest ID,
moves nothing. That leaves a record which appears in the middle, as when a server starts to match a filter. Wherever
that is possible, pages must overlap to prove that nothing fell between them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from .errors import HcloudError

Record = dict[str, Any]

PAGE_SIZE = 50
MAX_REQUESTS = 500


@dataclass(frozen=True)
class Page:
    records: list[Record]
    size: int
    is_last: bool
    total: int | None

    @classmethod
    def from_reply(cls, records: list[Record], pagination: Record, size: int) -> Self:
        size = pagination.get("per_page") or size
        is_last = pagination["next_page"] is None if "next_page" in pagination else len(records) < size
        return cls(records, size, is_last, pagination.get("total_entries"))


def read_all(fetch: Callable[[int, int], Page], *, filtered: bool) -> list[Record]:
    """Every record that was in the list throughout, once each and by ID. `fetch` takes a page's number and size."""
    first = fetch(1, PAGE_SIZE)
    if first.is_last:
        return first.records

    found: dict[int, Record] = {}
    total: int | None = None  # when the last page was accepted
    reach = first.size * max(2, math.ceil((first.total or 0) / first.size))
    for _ in range(MAX_REQUESTS - 1):
        number, size = _page_reaching(reach, first.size)
        page = fetch(number, size)
        only_shrank = not filtered and total is not None and page.total is not None and page.total <= total
        if page.is_last or only_shrank or any(record["id"] in found for record in page.records):
            found.update((record["id"], record) for record in page.records)
            if number == 1:
                return [found[id] for id in sorted(found)]
            total = page.total
            reach = (number - 1) * size + (1 if filtered or total is None else 0)
        else:
            reach = number * size + math.ceil(first.size / 3)
    raise HcloudError(f"The Hetzner API's list is too long, or changes too fast, to read in {MAX_REQUESTS} requests.")


def _page_reaching(position: int, largest: int) -> tuple[int, int]:
    """The number and size of the page that holds this position (from 1) and starts the earliest."""
    size = min(range(largest, 0, -1), key=lambda size: (position - 1) // size * size)
    return math.ceil(position / size), size
