import random

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.flags import effective_flags, merge_flags


def test_flags_come_from_command_and_args_and_the_last_wins():
    command, args = ["/ccm", "--v", "2", "--cluster_cidr=a", "--leader-elect"], ["--cluster-cidr", "b"]
    assert effective_flags(command, args) == {"v": "2", "cluster-cidr": "b", "leader-elect": ""}


def test_a_shell_script_is_read_but_not_edited():
    command = ["/bin/sh", "-ec", "exec /ccm \\\n --cluster-cidr='10.244.0.0/16'"]
    assert effective_flags(command, [])["cluster-cidr"] == "10.244.0.0/16"
    with pytest.raises(IdentityError, match="shell script"):
        merge_flags(command, [], {"v": "2"})


@pytest.mark.parametrize(
    ("before", "wanted", "after"),
    [
        ((["/ccm", "--a=1"], []), {"b": ""}, (["/ccm", "--a=1", "--b"], [])),
        (([], ["--a=1"]), {"b": "2"}, ([], ["--a=1", "--b=2"])),
        ((["/ccm", "--a=1"], ["--a", "2", "--c"]), {"a": "3"}, (["/ccm"], ["--a=3", "--c"])),
        ((["/ccm", "--a"], ["1"]), {"a": "1"}, (["/ccm", "--a"], ["1"])),
        ((["/ccm", "--a", "1"], ["--a=2"]), {"a": None}, (["/ccm"], [])),
    ],
)
def test_merge(before, wanted, after):
    assert merge_flags(*before, wanted) == after


def test_a_merge_changes_the_wanted_flags_and_no_other():
    chance = random.Random(1)
    for _ in range(500):
        flags = [(chance.choice("abcd"), chance.choice("123")) for _ in range(chance.randrange(6))]
        words = ["/ccm", *(word for n, v in flags for word in chance.choice([[f"--{n}={v}"], [f"--{n}", v]]))]
        cut = chance.randrange(1, len(words) + 1)
        wanted = {name: chance.choice(["1", "9", None]) for name in chance.sample("abce", 2)}
        merged = merge_flags(words[:cut], words[cut:], wanted)
        assert effective_flags(*merged) == {name: value for name, value in (dict(flags) | wanted).items() if value}
        assert all(sum(word.startswith(f"--{name}") for part in merged for word in part) <= 1 for name in wanted)
        assert merge_flags(*merged, wanted) == merged
