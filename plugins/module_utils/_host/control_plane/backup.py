"""What is saved before a move. Each piece gets its name only once it is whole."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import Iterator

from ..._model.errors import IdentityError
from ..transaction import Transaction
from .etcd import Etcd
from .manifests import KUBERNETES_DIRECTORY

CONFIGURATION = "kubernetes"
SNAPSHOT = "etcd-snapshot.db"
DATA = "etcd-member"
# etcd preallocates its next log file, and must still be able to after the backup.
_SPARE_BYTES = 128 * 2**20


def is_saved(transaction: Transaction, name: str) -> bool:
    return transaction.system.path(f"{transaction.backup_directory}/{name}").exists()


def insist_on_room(transaction: Transaction, path: str) -> None:
    source = transaction.system.path(path)
    needed = _SPARE_BYTES + sum(file.stat().st_size for file in (source, *source.rglob("*")) if file.is_file())
    target = transaction.system.path(transaction.backup_directory)
    free = shutil.disk_usage(next(directory for directory in target.parents if directory.exists())).free
    if free < needed:
        raise IdentityError(
            f"Saving {path} needs {needed >> 20} MiB in {transaction.backup_directory}, and {free >> 20} MiB are free."
        )


def save_configuration(transaction: Transaction) -> None:
    _save_directory(transaction, KUBERNETES_DIRECTORY, CONFIGURATION)


def save_data(transaction: Transaction, etcd: Etcd) -> None:
    """For the only member, when it cannot give a snapshot. It must be stopped."""
    _save_directory(transaction, etcd.data_directory, DATA)


def save_snapshot(transaction: Transaction, etcd: Etcd, server: str) -> None:
    transaction.diff.append(f"save an etcd snapshot from {server}\n")
    if not transaction.check_mode:
        with _whole(transaction, SNAPSHOT) as partial, partial.open("wb") as file:
            partial.chmod(0o600)
            etcd.write_snapshot(server, file)


def _save_directory(transaction: Transaction, path: str, name: str) -> None:
    if is_saved(transaction, name):
        return
    transaction.diff.append(f"save {path}\n")
    if not transaction.check_mode:
        source = transaction.system.path(path)
        with _whole(transaction, name) as partial:
            # kubeadm keeps a copy of etcd's data in tmp for each upgrade.
            shutil.copytree(source, partial, symlinks=True, ignore=lambda at, _: ["tmp"] if Path(at) == source else [])


@contextlib.contextmanager
def _whole(transaction: Transaction, name: str) -> Iterator[Path]:
    target = transaction.system.path(f"{transaction.backup_directory}/{name}")
    scratch = target.with_name("partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        yield scratch / name
        for file in scratch.rglob("*"):
            if not file.is_symlink():
                _sync(file)
        os.replace(scratch / name, target)
        _sync(target.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
