"""The inventory file and the token, as people really write and save them.

Starting Ansible is most of a test's cost, so each test gives it many sources at once.
"""

import unicodedata

import pytest

CLEAN = """\
plugin: nodeanchor.identity.hcloud
# Caf\u00e9
group: GROUP
network: "r\u00e9seau {{ '{{ 6 * 7 }}' }}"
label_selector: cluster=prod
locations: [fsn1]
types: [cx22]
images: [debian-12]
status: [running, "off"]
connect_with: private_ipv4
hostname: "GROUP-\u00e9-{{ hcloud_name }}"
"""
SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "unterminated": CLEAN.rstrip(),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "trailing_spaces": CLEAN.replace("\n", "  \n\n"),
    "quoted_spaces": CLEAN.replace("fsn1", '" fsn1 "').replace("private_ipv4", '"private_ipv4 "').replace('"r', '" r'),
    "no_break_spaces": CLEAN.replace("cx22", "cx22\u00a0").replace("=prod", "=prod\u00a0"),
    "capitals": CLEAN.replace("fsn1", "FSN1")
    .replace("cx22", "CX22")
    .replace("debian", "Debian")
    .replace("running", "Running")
    .replace("ipv4", "IPv4"),
    "bare_off": CLEAN.replace('"off"', "off"),
    "commas": CLEAN.replace('[running, "off"]', "running, off").replace("[fsn1]", "fsn1, nbg1"),
}
MISTAKES = [
    ({"label_selectors": "a=b"}, "Unknown option 'label_selectors'. Did you mean 'label_selector'?"),
    ({"LOCATIONS": ["fsn1"]}, "Unknown option 'LOCATIONS'. Did you mean 'locations'?"),
    ({"zzz": 1}, "Unknown option 'zzz'. Known: api_endpoint, api_token,"),
    ({"keyed_groups": [{"key": "a", "seperator": ""}]}, "keyed_groups option 'seperator'. Did you mean 'separator'?"),
    ({"connect_with": ["public_ip4"]}, "Unknown value 'public_ip4' for connect_with. Did you mean 'public_ipv4'?"),
    ({"status": "runing"}, "Unknown value 'runing' for status. Did you mean 'running'?"),
    ({"network": "K8S"}, "no network 'K8S'. Did you mean 'k8s'?"),
    ({"network": "{{ '' }}"}, "no network ''."),
    ({"hostname": "{{ hcloud_ipv4 }}"}, "Cannot render the hostname option: 'hcloud_ipv4' is undefined"),
    ({"hostname": "{{ '' }}"}, "gives an empty name for server 'cp1' (ID 11)"),
    ({"compose": {"a": "nonsense"}, "strict": True}, "Could not set a for host cp1"),
    ({"keyed_groups": [{"parent_group": "{{ x }}", "key": "hcloud_name"}], "strict": True}, "'x' is undefined"),
    ({"timeout": 0}, "The timeout option must be more than 0"),
    ({"timeout": "soon"}, "'soon'"),
    ({"label_selector": "a b"}, "invalid input in field 'label_selector'"),
    ({"where": "name =="}, "not valid JMESPath"),
    ({"api_token": "s3cret-but-wrong\n"}, "rejected the token"),
    ({"api_token": "s3cret two"}, "token is malformed"),
    ({"api_token": ["s3cret-token"]}, "api_token must be text"),
    ({"api_token": ""}, "token is empty"),
    ({"api_token": "{{ vaulted }}"}, "Cannot render the api_token option: 'vaulted' is undefined"),
    ({"api_token_file": "token"}, "Set only one of"),
    ({"api_token": None, "api_token_file": "s3cret-token"}, "token file that api_token_file names: No such file"),
]


def test_the_way_that_a_file_is_saved_or_typed_changes_nothing(ansible, tmp_path):
    (tmp_path / "sources").mkdir()
    for name, text in SAME.items():
        (tmp_path / "sources" / f"{name}.hcloud.yml").write_bytes(text.replace("GROUP", name).encode())
    listing = ansible.list(tmp_path / "sources")
    clean = listing.hosts["clean-\u00e9-cp1"]
    assert clean["ansible_host"] == "10.9.0.2"
    assert listing.hosts == {f"{name}-\u00e9-cp1": clean for name in SAME}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_refused_by_name(ansible, tmp_path, encoding):
    (tmp_path / "hcloud.yml").write_text(CLEAN, encoding=encoding)
    listing = ansible.list(tmp_path / "hcloud.yml")
    assert listing.hosts == {}
    assert "utf-8" in listing.messages.lower()


def test_each_mistake_is_named_and_even_tracebacks_never_show_the_token(ansible):
    sources = [
        ansible.source(f"m{number}", **{"api_token": "s3cret-token", **options})
        for number, (options, _) in enumerate(MISTAKES)
    ]
    inputs = [f"--inventory={source}" for source in sources]
    result = ansible.run("ansible-inventory", "--graph", "-vvvv", *inputs, ANSIBLE_DISPLAY_TRACEBACK="always")
    reports = " ".join(result.stderr.split()).split("[WARNING]: Failed to parse inventory with 'auto' plugin")[1:]
    for report, (_, cause) in zip(reports, MISTAKES, strict=True):
        assert cause in report
    assert "cp1" not in result.stdout


def test_a_token_file_from_the_environment(ansible, tmp_path):
    (tmp_path / "token").write_text("\ufeff s3cret-token\r\n")
    assert ansible.list(ansible.source(), HCLOUD_TOKEN="", HCLOUD_TOKEN_FILE="token").hosts


def test_a_token_file_beside_the_source_wins_over_the_environment(ansible, tmp_path):
    source = ansible.source("inventory/prod", api_token_file="token")
    (tmp_path / "inventory" / "token").write_text("s3cret-token\n")
    assert ansible.list(source, HCLOUD_TOKEN="another-project").hosts


def test_a_token_from_the_vault(ansible, tmp_path):
    (tmp_path / "password").write_text("password")
    ansible.environment["ANSIBLE_VAULT_PASSWORD_FILE"] = str(tmp_path / "password")
    line = ansible.run("ansible-vault", "encrypt_string", "--name=api_token", "s3cret-token\n").stdout
    source = ansible.source()
    source.write_text(source.read_text() + line)
    assert ansible.list(source, HCLOUD_TOKEN="").hosts


def test_no_token_is_named(ansible, hetzner):
    assert "No Hetzner API token: set api_token" in ansible.list(ansible.source(), HCLOUD_TOKEN="").messages
    assert hetzner.requests == []
