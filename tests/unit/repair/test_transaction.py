import errno
import json
import os
import subprocess
from pathlib import Path

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._host import journal
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.journal import unfinished
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.system import System
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.transaction import transaction
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.gates import Baseline
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._run.owner import has_died, owner_name

FILE = "/etc/default/kubelet"
ORIGINAL = b"# caf\xe9\r\nA=1\r\n"


@pytest.fixture
def system(tmp_path):
    system = System(str(tmp_path))
    system.path(FILE).parent.mkdir(parents=True)
    system.path(FILE).write_bytes(ORIGINAL)
    system.path(FILE).chmod(0o640)
    return system


def edit(system, owner=None, **options):
    with transaction(system, owner, **options) as opened:
        opened.write(FILE, system.read(FILE).replace("A=1", "A=2"))
    return opened


def test_an_edit_keeps_every_other_byte_and_the_mode_and_a_private_original(system):
    opened = edit(system)
    assert system.path(FILE).read_bytes() == b"# caf\xe9\r\nA=2\r\n"
    assert system.path(FILE).stat().st_mode & 0o777 == 0o640
    backup = system.path(opened.backup_directory + FILE)
    assert (backup.read_bytes(), backup.stat().st_mode & 0o777) == (ORIGINAL, 0o600)
    assert system.path(journal.STATE_DIRECTORY).stat().st_mode & 0o777 == 0o700
    assert unfinished(system) is None


def test_a_symbolic_link_stays_one(system):
    system.path("/etc/link").symlink_to("default/kubelet")
    with transaction(system) as opened:
        opened.write("/etc/link", "new")
    assert (system.path("/etc/link").is_symlink(), system.read(FILE)) == (True, "new")


def test_check_mode_writes_nothing_and_shows_only_the_changed_line(system):
    opened = edit(system, check_mode=True)
    assert opened.diff[0].splitlines()[3:] == ["-A=1", "+A=2"]
    assert system.path(FILE).read_bytes() == ORIGINAL
    assert not system.path(journal.STATE_DIRECTORY).exists()


@pytest.mark.parametrize(
    "line", ["K3S_TOKEN=hunter2", "--token 'hunter2'", '{"token": "hunter2"}', "password: hunter2"]
)
def test_a_diff_hides_a_secret_on_the_changed_line(system, line):
    with transaction(system, check_mode=True) as opened:
        opened.write(FILE, line)
    assert "hunter2" not in opened.diff[0]


def test_a_write_that_fails_leaves_the_file_whole(system, monkeypatch):
    replace = os.replace

    def full_disk(source, target):
        if target == system.path(FILE):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        edit(system)
    assert [path.read_bytes() for path in system.path(FILE).parent.iterdir()] == [ORIGINAL]


def test_restore_returns_to_the_first_original_and_keeps_what_it_displaces(system):
    edit(system, "run")
    with transaction(system, "run") as opened:
        opened.write(FILE, "second")
        opened.write("/etc/new", "new")
    system.path(FILE).write_text("the operator's edit")
    with transaction(system, "run") as opened:
        opened.restore()
    assert (system.path(FILE).read_bytes(), system.read("/etc/new")) == (ORIGINAL, None)
    assert system.read(f"{opened.backup_directory}{FILE}.rolled-back") == "the operator's edit"


@pytest.mark.parametrize("rival", ["another run", None])
def test_a_locked_host_refuses_everyone_else(system, rival):
    with transaction(system, "run"):
        pass
    with pytest.raises(IdentityError, match=r"Another run \(run\) is changing this host"):
        edit(system, rival)
    assert system.path(FILE).read_bytes() == ORIGINAL


def test_a_lock_passes_on_when_its_run_is_dead_or_it_has_expired(system, monkeypatch):
    edit(system, "first")
    monkeypatch.setattr(f"{transaction.__module__}.LOCK_SECONDS", -1)
    edit(system, "second", take_over="first")
    edit(system, "third").restore()
    assert system.path(FILE).read_bytes() == ORIGINAL


def test_a_single_module_does_not_end_an_interrupted_repair(system):
    with transaction(system, "run") as opened:
        opened.note("reregister", {"saved": "Node"})
        opened.unlock()
    edit(system)
    assert unfinished(system).notes == ("reregister",)


def test_only_a_dead_run_of_this_controller_counts_as_dead():
    with subprocess.Popen(["true"]) as ended:
        ended.wait()
    assert has_died(owner_name(ended.pid))
    assert not has_died(owner_name(os.getpid()))
    assert not has_died(f"process {ended.pid} on another-controller, 00000000")


def test_a_journal_of_format_1_can_be_restored(system):
    sample = json.loads((Path(__file__).parent / "samples/pending-1.json").read_text())
    for original in sample["originals"].values():
        if original and "uid" in original:
            original.update(uid=os.getuid(), gid=os.getgid())
    backup = system.path(f"{journal.STATE_DIRECTORY}/backups/{sample['id']}{FILE}")
    for path in (backup, *map(system.path, sample["originals"])):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("old" if path == backup else "new")
    system.path(journal.JOURNAL).write_text(json.dumps(sample))

    with transaction(system, "run") as opened:
        _, created, link = opened.restore()
    assert (system.read(FILE), system.read(created)) == ("old", None)
    assert os.readlink(system.path(link)).endswith("kubelet-client-old.pem")
    assert Baseline.from_note(opened.notes["before"]).internal_ips == ("203.0.113.11",)


@pytest.mark.parametrize(("text", "cause"), [('{"format": 2}', "newer release"), ('{"form', "is damaged")])
def test_a_journal_that_cannot_be_read_is_left_alone(system, text, cause):
    system.path(journal.STATE_DIRECTORY).mkdir(parents=True)
    system.path(journal.JOURNAL).write_text(text)
    with pytest.raises(IdentityError, match=cause):
        edit(system, "run")
    assert system.read(journal.JOURNAL) == text
