"""Every change to a host goes through a transaction: it locks the host, keeps the originals and can put them back.

A repair spans several module calls, so the journal and the lock live on the host's disk:

    /var/lib/nodeanchor/pending.json    the open transaction
    /var/lib/nodeanchor/backups/ID/     its originals under their own paths, and journal.json once it has ended
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import stat
import time
import uuid
from pathlib import Path
from typing import Any, Iterator

from .._model.errors import IdentityError
from .files import changed_lines, replace_file, replace_link, sync_directory
from .journal import JOURNAL, JOURNAL_FORMAT, STATE_DIRECTORY, read_journal
from .system import System

# Longer than any wait between two module calls of one repair. Each call renews it.
LOCK_SECONDS = 900


class Transaction:
    """Get one from `transaction()`. In check mode it only collects the diff."""

    def __init__(self, system: System, journal: dict[str, Any], check_mode: bool) -> None:
        self.system = system
        self.check_mode = check_mode
        self.diff: list[str] = []
        self._journal = journal

    @property
    def changed(self) -> bool:
        return bool(self.diff)

    @property
    def notes(self) -> dict[str, Any]:
        return dict(self._journal["notes"])

    @property
    def backup_directory(self) -> str:
        return f"{STATE_DIRECTORY}/backups/{self._journal['id']}"

    def write(self, path: str, text: str, mode: int = 0o644, shown: tuple[str, str] | None = None) -> None:
        """Give a file this text. An existing one keeps its mode and owner, and a symbolic link stays one.

        For a file with secrets, `shown` is the before and after that the diff shows in place of the real ones.
        """
        before = self.system.read(path)
        if before == text:
            return
        self.diff.append(changed_lines(path, *(shown or (before or "", text))) or f"changed {path}\n")
        if self.check_mode:
            return
        target = self.system.path(path).resolve()
        self.keep(f"/{target.relative_to(self.system.root.resolve())}")
        target.parent.mkdir(parents=True, exist_ok=True)
        if before is not None:
            mode = stat.S_IMODE(target.stat().st_mode)
        replace_file(target, text.encode("utf-8", "surrogateescape"), mode, None if before is None else target)

    def link(self, path: str, target: str) -> None:
        link = self.system.path(path)
        if link.is_symlink() and os.readlink(link) == target:
            return
        self.diff.append(f"link {path} to {target}\n")
        if not self.check_mode:
            self.keep(path)
            link.parent.mkdir(parents=True, exist_ok=True)
            replace_link(link, target)

    def remove(self, path: str) -> None:
        if not os.path.lexists(self.system.path(path)):
            return
        self.diff.append(f"remove {path}\n")
        if not self.check_mode:
            self.keep(path)
            self.system.path(path).unlink()

    def keep(self, path: str) -> None:
        """Save a file's original, once. Call it before a command changes or creates the file."""
        if self.check_mode or path in self._journal["originals"]:
            return
        file = self.system.path(path)
        original: dict[str, Any] | None = None
        if file.is_symlink():
            original = {"link": os.readlink(file)}
        elif file.exists():
            info = file.stat()
            original = {"mode": stat.S_IMODE(info.st_mode), "uid": info.st_uid, "gid": info.st_gid}
            backup = self._backup(path)
            backup.parent.mkdir(parents=True, exist_ok=True)
            replace_file(backup, file.read_bytes(), 0o600)
        self._journal["originals"][path] = original
        self.save()

    def note(self, name: str, value: object) -> None:
        """Store what the next run needs if this one is interrupted. None removes the note. No secrets."""
        if value is None:
            self._journal["notes"].pop(name, None)
        else:
            self._journal["notes"][name] = value
        self.save()

    def restore(self) -> list[str]:
        """Put every original back, and return the paths. The transaction stays open until the node is verified."""
        paths = list(self._journal["originals"])
        self.diff.extend(f"restore {path}\n" for path in paths)
        if not self.check_mode:
            for path in reversed(paths):
                self._restore(path, self._journal["originals"][path])
        return paths

    def _restore(self, path: str, original: dict[str, Any] | None) -> None:
        file = self.system.path(path)
        # Someone may have edited the file since we did. On a full disk the rollback matters more.
        with contextlib.suppress(OSError):
            displaced = self._backup(f"{path}.rolled-back")
            if not displaced.exists():
                displaced.parent.mkdir(parents=True, exist_ok=True)
                replace_file(displaced, file.read_bytes(), 0o600)
        if original is None:
            file.unlink(missing_ok=True)
        elif "link" in original:
            replace_link(file, original["link"])
        else:
            content = self._backup(path).read_bytes()
            # A write that failed on a full disk left the original in place, and a second one would fail too.
            if file.is_symlink() or not file.exists() or file.read_bytes() != content:
                replace_file(file, content, original["mode"], file if file.exists() else None)
                os.chown(file, original["uid"], original["gid"])

    def close(self) -> None:
        """End the transaction. Its originals and notes stay among the backups."""
        pending = self.system.path(JOURNAL)
        if self.check_mode or not pending.exists():
            return
        if self._journal["originals"] or self._journal["notes"]:
            self._backup("journal.json").parent.mkdir(parents=True, exist_ok=True)
            os.replace(pending, self._backup("journal.json"))
        else:
            pending.unlink()
        sync_directory(pending.parent)

    def unlock(self) -> None:
        """Leave the transaction open for the next run."""
        self._journal["locked_until"] = 0
        self.save()

    def save(self) -> None:
        if not self.check_mode:
            replace_file(self.system.path(JOURNAL), json.dumps(self._journal, indent=1).encode(), 0o600)

    def _backup(self, path: str) -> Path:
        return self.system.path(f"{self.backup_directory}/{path.lstrip('/')}")


@contextlib.contextmanager
def _exclusively(system: System) -> Iterator[None]:
    """Keep two module calls apart. A killed run's last call may still be finishing, so this waits."""
    directory = system.path(STATE_DIRECTORY)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def transaction(
    system: System, owner: str | None = None, check_mode: bool = False, take_over: str | None = None
) -> Iterator[Transaction]:
    """Join the transaction of the run `owner`, or with no owner make one that ends with the block.

    `take_over` names an owner that is known to be dead.
    """
    with contextlib.nullcontext() if check_mode else _exclusively(system):
        earlier = read_journal(system)
        now = time.time()
        if earlier and not check_mode and earlier["locked_until"] > now and earlier["owner"] not in (owner, take_over):
            raise IdentityError(
                f"Another run ({earlier['owner']}) is changing this host. If it has died, its lock ends in "
                f"{earlier['locked_until'] - now:.0f} s."
            )
        name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(now))}-{uuid.uuid4().hex[:6]}"
        journal = earlier or {"format": JOURNAL_FORMAT, "id": name, "originals": {}, "notes": {}}
        journal.update(owner=owner or "a single module", locked_until=now + LOCK_SECONDS if owner else 0)
        opened = Transaction(system, journal, check_mode)
        if owner:
            # With no room to renew the lock, its holder must still be able to restore.
            with contextlib.suppress(OSError) if earlier else contextlib.nullcontext():
                opened.save()
        # An interrupted repair stays open: only a run that verifies the node may end it.
        alone = not owner and not earlier
        try:
            yield opened
        except BaseException:
            if alone:
                opened.restore()
            raise
        finally:
            if alone:
                opened.close()
