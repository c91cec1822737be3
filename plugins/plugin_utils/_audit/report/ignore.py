"""`nodeanchor_ignore`: JMESPath conditions on a finding as the JSON report shows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ....module_utils._model.errors import IdentityError
from ..findings import Finding

FINDING_FIELDS = ("code", "severity", "node", "host", "message", "expected", "found", "source", "repair", "advice")
_EXAMPLE = "code == 'name-mixed' && node == 'w1'"

Condition = Callable[[dict[str, str | None]], bool]


def finding_as_dict(finding: Finding) -> dict[str, str | None]:
    values = ((name, getattr(finding, name)) for name in FINDING_FIELDS)
    return {name: None if value is None else str(value) for name, value in values}


def compile_ignore(conditions: Iterable[str | Condition]) -> tuple[Condition, ...]:
    """Refuses a condition that would hide other findings than its author meant."""
    return tuple(condition if callable(condition) else _compile(condition) for condition in conditions)


def without_ignored(findings: Iterable[Finding], ignore: Sequence[str | Condition]) -> tuple[Finding, ...]:
    conditions = compile_ignore(ignore)
    return tuple(finding for finding in findings if not (conditions and _matches(finding, conditions)))


def _matches(finding: Finding, conditions: tuple[Condition, ...]) -> bool:
    fields = finding_as_dict(finding)
    return any(condition(fields) for condition in conditions)


def _compile(condition: str) -> Condition:
    try:
        import jmespath
        from jmespath.exceptions import JMESPathError, JMESPathTypeError
    except ImportError:
        raise IdentityError(
            "nodeanchor_ignore needs the Python package `jmespath`. "
            "Install it beside Ansible: python3 -m pip install jmespath"
        ) from None

    def refusal(problem: str) -> IdentityError:
        return IdentityError(f"nodeanchor_ignore: {condition!r} {problem}. A condition looks like: {_EXAMPLE}")

    if not isinstance(condition, str):
        raise refusal("is not text")
    try:
        expression = jmespath.compile(condition)
        trial = expression.search(dict.fromkeys(FINDING_FIELDS, "text"))
    except (JMESPathError, RecursionError) as error:
        raise refusal(f"is not valid JMESPath ({str(error).splitlines()[0].rstrip(':. ')})") from None
    # "w1" in double quotes is a field, so null, so equal to the node of every cluster-wide finding.
    for name in _fields(expression.parsed):
        if name not in FINDING_FIELDS:
            raise refusal(f"reads {name!r}, which is not one of {', '.join(FINDING_FIELDS)}; text takes single quotes")
    if not isinstance(trial, bool):
        raise refusal("is neither true nor false")

    def holds(fields: dict[str, str | None]) -> bool:
        try:
            return expression.search(fields) is True
        except JMESPathTypeError:  # Such as starts_with(node, 'w') where there is no node.
            return False
        except JMESPathError as error:  # In a branch that the trial did not take.
            raise refusal(f"is not valid JMESPath ({error})") from None

    return holds


def _fields(tree: Any) -> Iterator[str]:
    if isinstance(tree, dict):
        if tree["type"] == "field":
            yield tree["value"]
        for child in tree["children"]:
            yield from _fields(child)
