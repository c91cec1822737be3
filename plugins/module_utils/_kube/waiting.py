"""Polling with a deadline."""

from __future__ import annotations

import time
from typing import Callable, TypeVar

from .._model.errors import IdentityError
from .client import ApiError

T = TypeVar("T")

POLL_SECONDS = 1.0


class NotInTimeError(IdentityError):
    """The message is the last obstacle seen."""


def wait_for(obstacle: Callable[[], str | None], seconds: float, steady: int = 1) -> None:
    """Poll until `obstacle` returns None, `steady` times in a row. An API that does not answer is an obstacle too."""
    deadline = time.monotonic() + seconds
    clear = 0
    while True:
        try:
            reason = obstacle()
        except ApiError as error:
            if not error.transient:
                raise
            reason = str(error)
        clear = 0 if reason else clear + 1
        if clear >= steady:
            return
        if reason and time.monotonic() >= deadline:
            raise NotInTimeError(f"After {seconds:g} s: {reason}")
        time.sleep(POLL_SECONDS)


def retrying(attempt: Callable[[], T], seconds: float = 30) -> T:
    """Repeat a read-modify-write through conflicts and short outages."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except ApiError as error:
            if not (error.transient or error.status == 409) or time.monotonic() >= deadline:
                raise
        time.sleep(POLL_SECONDS / 4)
