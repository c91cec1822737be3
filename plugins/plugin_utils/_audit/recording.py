"""Every observation of one audit, as a file that can be judged again anywhere."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...module_utils._kube.redaction import REDACTED, is_secret
from ...module_utils._model.errors import IdentityError
from .decode import decode
from .local_files import check_writable, read_text, write_text
from .observations import Observations

FORMAT = 1


def check_recording_path(path: Path) -> None:
    check_writable(path, "recording")


def write_recording(path: Path, observations: Observations) -> None:
    # The views never held a secret. What the operator wants the CCM to have may.
    wanted = observations.wanted_ccm
    wanted = replace(wanted, args=_without_secrets(wanted.args), env=_without_secrets(wanted.env))
    document = {"format": FORMAT, "observations": replace(observations, wanted_ccm=wanted)}
    write_text(path, json.dumps(document, default=_fields, indent=1) + "\n", "recording")


def read_recording(path: Path) -> Observations:
    try:
        document = json.loads(read_text(path, "recording"))
    except (ValueError, RecursionError) as error:
        raise IdentityError(f"The recording {path} is cut off or is not JSON: {error}.") from None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise IdentityError(
            f"{path} is not a recording. Make one with nodeanchor_record; "
            "what kubectl saved goes in nodeanchor_object_files."
        )
    if document["format"] != FORMAT:
        raise IdentityError(
            f"The recording {path} has format {document['format']!r}, and this version reads format {FORMAT}. "
            "Upgrade nodeanchor.identity."
        )
    if "observations" not in document:
        what = "a report" if "findings" in document else "without observations"
        raise IdentityError(f"{path} is {what}, not a recording. Make one with nodeanchor_record.")
    try:
        return decode(Observations, document["observations"], strict=True)
    except IdentityError as error:
        raise IdentityError(f"The recording {path} was edited, or made by a newer version: {error}") from None


def _without_secrets(settings: dict[str, str | None]) -> dict[str, str | None]:
    return {name: REDACTED if value and is_secret(name, value) else value for name, value in settings.items()}


def _fields(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
