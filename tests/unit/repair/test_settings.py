import re

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit import settings
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import Declared, ObservedHost


def variables(**values):
    return {f"nodeanchor_{name}": value for name, value in values.items()}


@pytest.mark.parametrize(
    ("given", "parsed"),
    [
        ({}, {}),
        ({"network": None, "node_ip": " ", "allow": []}, {}),
        ({"network": "10.0.0.0/16, FD00:0::/64"}, {"network_cidrs": ("10.0.0.0/16", "fd00::/64")}),
        ({"network": 4711}, {"network_name": "4711"}),
        ({"network": " prod.eu "}, {"network_name": "prod.eu"}),
        ({"node_ip": "FD00::0011,10.0.0.11"}, {"node_ips": ("fd00::11", "10.0.0.11")}),
        ({"external_ip": '["203.0.113.1"]'}, {"external_ips": ("203.0.113.1",)}),
        ({"node_name": " W1.Example.test\r"}, {"node_name": "w1.example.test"}),
        ({"allow": "reregister, Patch_CCM,"}, {"allow": ("patch_ccm", "reregister")}),
        ({"installer": "RKE2"}, {"installer": "rke2"}),
    ],
)
def test_host_variables_as_people_type_them(given, parsed):
    assert settings.parse_declared(variables(**given)) == Declared(**parsed)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("network", "10.0.0.0/33", "is not a CIDR"),
        ("network", "10.0.0/16", "is not a CIDR"),
        ("network", "10.0.0.0", "lacks its prefix length"),
        ("network", "10.0.0.5/16", "did you mean 10.0.0.0/16"),
        ("network", "a,b", "one Hetzner network"),
        ("node_ip", "10.0.0.11/32", "leave out the prefix length"),
        ("node_ip", "10.0.0.11,10.0.0.12", "one IPv4 and one IPv6"),
        ("node_ip", "127.0.0.1", "no other machine can reach"),
        ("node_name", "w_1", "not a Node name"),
        ("node_name", "w1\n--node-ip=1.2.3.4", "not a Node name"),
        ("node_name", "w" * 64, "not a Node name"),
        ("allow", "patch-ccm", "did you mean patch_ccm"),
        ("allow", True, "not bool"),
        ("batch", "0", "from 1 up"),
        ("batch", "25%", "from 1 up"),
        ("fail_on", "info", "error, warning, never"),
        ("ignore", "code == 'x'", "expected a list"),
        ("ccm_args", ["--a=b"], "expected a mapping"),
        ("ccm_args", {"a=b": ""}, "plain names"),
        ("ccm_env", "{broken", "not valid JSON"),
        ("inspect_hosts", "maybe", "is unknown"),
    ],
)
def test_a_malformed_variable_is_named_with_its_cause(name, value, cause):
    given = variables(**{name: value})
    with pytest.raises(IdentityError, match=f"nodeanchor_{name}: .*{re.escape(cause)}"):
        _ = settings.parse_declared(given), settings.parse_options(given)


def test_cluster_wide_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = {"--configure_cloud_routes": False, "v": 2, "allow-untagged-cloud": "", "cluster-cidr": None}
    options = settings.parse_options(variables(report="a.json, b.md", batch="3", ccm_args=flags, inspect_hosts="No"))
    assert options.report == (tmp_path / "a.json", tmp_path / "b.md")
    assert (options.batch, options.inspect_hosts) == (3, False)
    assert options.ccm_args == {
        "configure-cloud-routes": "false",
        "v": "2",
        "allow-untagged-cloud": "",
        "cluster-cidr": None,
    }


@pytest.mark.parametrize("source", ["replay", "object_files", "record", "kubeconfig"])
def test_a_report_never_overwrites_another_file_of_the_run(source):
    with pytest.raises(IdentityError, match="would be overwritten"):
        settings.parse_options(variables(report="x.json", **{source: "./x.json"}))


def test_hosts_must_agree_on_a_cluster_wide_value():
    with pytest.raises(IdentityError, match="nodeanchor_batch is cluster-wide, but a and c disagree"):
        settings.agreed_options({"a": settings.Options(), "b": settings.Options(), "c": settings.Options(batch=2)})


@pytest.mark.parametrize("claim", [{"node_name": "w"}, {"node_ips": ("10.0.0.1",)}, {"external_ips": ("192.0.2.1",)}])
def test_two_hosts_cannot_declare_one_name_or_address(claim):
    with pytest.raises(IdentityError, match="a and b both declare"):
        settings.check_distinct([ObservedHost("a", Declared(**claim)), ObservedHost("b", Declared(**claim))])


def test_only_a_near_miss_counts_as_a_typo():
    [warning] = settings.likely_typos(["nodeanchor_alow", "nodeanchor_allow", "nodeanchor_interface", "other"])
    assert warning.endswith("Did you mean nodeanchor_allow?")
