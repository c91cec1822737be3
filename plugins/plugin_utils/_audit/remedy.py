"""What it takes to mend a problem."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._model.host import Identity
from .findings import OptIn
from .fixes import Fix, SetKubelet


@dataclass(frozen=True)
class Remedy:
    """Remedies add up: the sum needs every opt-in of its parts, and is refused if one of them is."""

    fixes: tuple[Fix, ...] = ()
    needs: tuple[OptIn, ...] = ()
    refusal: str | None = None  # Why no repair does it, and what the operator can do.
    notes: tuple[str, ...] = ()  # Sentences for the advice.

    def __add__(self, other: Remedy) -> Remedy:
        return Remedy(
            (*self.fixes, *(fix for fix in other.fixes if fix not in self.fixes)),
            tuple(dict.fromkeys((*self.needs, *other.needs))),
            self.refusal or other.refusal,
            tuple(dict.fromkeys((*self.notes, *other.notes))),
        )

    def has(self, *kinds: type[Fix]) -> bool:
        return any(isinstance(fix, kinds) for fix in self.fixes)

    @property
    def settings(self) -> dict[str, str]:
        """The fields of Identity that it writes."""
        written = (vars(fix.settings) for fix in self.fixes if isinstance(fix, SetKubelet))
        return {name: value for settings in written for name, value in settings.items() if value is not None}


NOTHING = Remedy()


def automatic(*fixes: Fix) -> Remedy:
    return Remedy(fixes)


def opt_in(name: OptIn, *fixes: Fix) -> Remedy:
    return Remedy(fixes, (name,))


def manual(advice: str) -> Remedy:
    return Remedy(refusal=advice)


def note(sentence: str | None) -> Remedy:
    return Remedy(notes=(sentence,)) if sentence else NOTHING


def set_kubelet(**settings: str | None) -> Remedy:
    return automatic(SetKubelet(Identity(**settings)))
