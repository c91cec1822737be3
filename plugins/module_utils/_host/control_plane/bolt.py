"""Reading one bucket of etcd's database file, which is the only record of the members while etcd is down.

The format is bbolt's: two meta pages, each naming the root of a B+ tree whose leaves hold buckets.
"""

from __future__ import annotations

import struct
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple

from ..._model.errors import IdentityError

_PAGE = struct.Struct("=QHHI")  # ID, kind, number of elements, pages of overflow.
_META = struct.Struct("=IIIIQQQQQ")  # Magic, version, page size, flags, root, sequence, free list, end, transaction.
_BRANCH = struct.Struct("=IIQ")  # Offset, key size, child page.
_LEAF = struct.Struct("=IIII")  # Flags, offset, key size, value size.
_BUCKET = struct.Struct("=QQ")  # Root page, sequence. With root 0, the page itself follows.
_MAGIC, _BRANCH_PAGE, _LEAF_PAGE = 0xED0CDAED, 1, 2
_ATTEMPTS = 20


class _Meta(NamedTuple):
    transaction: int
    root: int
    page_size: int


def read_bucket(path: Path, name: bytes) -> list[bytes]:
    """The bucket's values. etcd may be running: it reuses a page only after a further commit."""
    with path.open("rb", buffering=0) as file:
        for _ in range(_ATTEMPTS):
            try:
                meta = _newest_meta(file)
                values = _values(file, meta, name)
                if _newest_meta(file) == meta:
                    return values
            except (KeyError, ValueError, OverflowError, RecursionError, struct.error):
                continue
    raise IdentityError(f"{path} cannot be read as an etcd database.")


def _newest_meta(file: BinaryIO) -> _Meta:
    first = _meta(file, 0)
    return max(first, _meta(file, first.page_size))


def _meta(file: BinaryIO, offset: int) -> _Meta:
    file.seek(offset + _PAGE.size)
    magic, _, page_size, _, root, _, _, _, transaction = _META.unpack(file.read(_META.size))
    if magic != _MAGIC:
        raise ValueError
    return _Meta(transaction, root, page_size)


def _values(file: BinaryIO, meta: _Meta, name: bytes) -> list[bytes]:
    bucket = dict(_entries(file, meta, _page(file, meta, meta.root)))[name]
    root, _ = _BUCKET.unpack_from(bucket)
    return [value for _, value in _entries(file, meta, _page(file, meta, root) if root else bucket[_BUCKET.size :])]


def _page(file: BinaryIO, meta: _Meta, number: int) -> bytes:
    file.seek(number * meta.page_size)
    page = file.read(meta.page_size)
    found, _, _, overflow = _PAGE.unpack_from(page)
    if found != number:
        raise ValueError
    return page + file.read(overflow * meta.page_size)


def _entries(file: BinaryIO, meta: _Meta, page: bytes) -> Iterator[tuple[bytes, bytes]]:
    _, kind, count, _ = _PAGE.unpack_from(page)
    if kind not in (_BRANCH_PAGE, _LEAF_PAGE):
        raise ValueError
    for element in range(_PAGE.size, _PAGE.size + count * _LEAF.size, _LEAF.size):
        if kind == _BRANCH_PAGE:
            yield from _entries(file, meta, _page(file, meta, _BRANCH.unpack_from(page, element)[2]))
        else:
            _, offset, key_size, value_size = _LEAF.unpack_from(page, element)
            value = element + offset + key_size
            yield page[element + offset : value], page[value : value + value_size]
