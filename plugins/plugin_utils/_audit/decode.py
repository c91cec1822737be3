"""Our frozen dataclasses, built from plain JSON data. Each type's decoder is worked out once."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from ...module_utils._model.errors import IdentityError

_T = TypeVar("_T")
_Decoder = Callable[[Any], Any]
_WORDS: dict[type, str] = {bool: "true or false", str: "text", int: "a whole number"}


class _MismatchError(Exception):
    """It never quotes the value, which may be a secret."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def within(self, step: str) -> _MismatchError:
        self.path = step + self.path
        return self


def decode(cls: type[_T], data: object, *, strict: bool = False) -> _T:
    """A missing field takes its default. An unknown one is passed over, unless `strict`."""
    try:
        decoded: _T = _decoder(cls, strict)(data)  # type: ignore[arg-type]  # A class is hashable.
    except _MismatchError as mismatch:
        raise IdentityError(f"{cls.__name__}{mismatch.path} {mismatch.problem}.") from None
    return decoded


@cache
def _decoder(hint: Any, strict: bool) -> _Decoder:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType and arguments[1:] == (NoneType,):
        present = _decoder(arguments[0], strict)
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        return _sequence(_decoder(arguments[0], strict))
    if origin is dict:
        return _mapping(_decoder(arguments[1], strict))
    if hint in _WORDS:
        return _scalar(hint)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _record(hint, strict)
    return _undecodable


def _undecodable(value: Any) -> Any:
    raise _MismatchError("has a type that JSON cannot tell apart")


def _scalar(kind: type) -> _Decoder:
    def decode_scalar(value: Any) -> Any:
        if type(value) is kind:
            return value
        if isinstance(value, kind) and not isinstance(value, bool):
            return kind(value)  # Ansible's own subclasses.
        raise _MismatchError(f"must be {_WORDS[kind]}")

    return decode_scalar


def _choice(kind: type[Enum]) -> _Decoder:
    def decode_choice(value: Any) -> Enum:
        try:
            return kind(value)
        except ValueError:
            raise _MismatchError(f"must be one of {', '.join(member.value for member in kind)}") from None

    return decode_choice


def _sequence(element: _Decoder) -> _Decoder:
    def decode_sequence(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple):
            raise _MismatchError("must be a list")
        decoded = []
        try:
            for item in value:
                decoded.append(element(item))
        except _MismatchError as mismatch:
            raise mismatch.within(f"[{len(decoded)}]") from None
        return tuple(decoded)

    return decode_sequence


def _mapping(element: _Decoder) -> _Decoder:
    def decode_mapping(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise _MismatchError("must be a mapping")
        decoded = {}
        for key, item in value.items():
            try:
                decoded[str(key)] = element(item)
            except _MismatchError as mismatch:
                raise mismatch.within(f"[{key!r}]") from None
        return decoded

    return decode_mapping


def _record(cls: type[Any], strict: bool) -> _Decoder:
    hints, fields = get_type_hints(cls), dataclasses.fields(cls)
    decoders = {field.name: _decoder(hints[field.name], strict) for field in fields}
    required = [field.name for field in fields if field.default is field.default_factory is dataclasses.MISSING]

    def decode_record(value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise _MismatchError("must be a mapping")
        decoded = {}
        for name, item in value.items():
            if name in decoders:
                try:
                    decoded[str(name)] = decoders[name](item)
                except _MismatchError as mismatch:
                    raise mismatch.within(f".{name}") from None
            elif strict:
                raise _MismatchError(f"has the unknown field {name!r}")
        for name in required:
            if name not in decoded:
                raise _MismatchError(f"lacks the field {name!r}")
        return cls(**decoded)

    return decode_record
