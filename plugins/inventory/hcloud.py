# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Ansible's base classes are untyped.
# mypy: allow-untyped-calls
"""The cloud's view of each node: Hetzner Cloud servers as inventory hosts."""

DOCUMENTATION = r"""
name: hcloud
short_description: Hetzner Cloud servers, with their MAC addresses, networks and provider IDs
version_added: 0.1.0
author: The nodeanchor.identity maintainers
description:
  - Reads the servers of a Hetzner Cloud project. The file's name must end in C(hcloud.yml) or C(hcloud.yaml).
  - Has every option and variable of the C(hetzner.hcloud.hcloud) plugin, so only the O(plugin) line changes.
  - Each host also gets C(hcloud_provider_id) and C(hcloud_floating_ips), and each entry of C(hcloud_private_networks)
    gets C(mac_address), C(alias_ips), C(ip_range) and C(subnets).
  - An unknown option is an error, and so are two servers with one host name. A source that fails adds no host.
notes:
  - Ansible only warns when a source fails. Set E(ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1) to make it stop.
requirements:
  - requests
  - jmespath, for O(where)
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [nodeanchor.identity.hcloud]
  api_token:
    description:
      - The project's API token. Read access is enough. White space around it is ignored.
      - May be a template over extra variables.
    type: str
    aliases: [token]
    env:
      - name: HCLOUD_TOKEN
  api_token_file:
    description:
      - A file that holds the token. In the inventory file, a relative path starts from that file's directory.
      - A token or token file that the inventory file names wins over the environment.
        In the environment, E(HCLOUD_TOKEN) wins.
    type: str
    env:
      - name: HCLOUD_TOKEN_FILE
  api_endpoint:
    description: The API's base URL.
    type: str
    default: https://api.hetzner.cloud/v1
    env:
      - name: HCLOUD_ENDPOINT
  timeout:
    description:
      - Seconds to wait for a connection, and for each part of a reply.
      - A request that times out, loses its connection or gets HTTP 429 or 5xx is tried up to five times.
    type: float
    default: 10
  group:
    description: The group that every host joins.
    type: str
    default: hcloud
  connect_with:
    description:
      - What C(ansible_host) is set to. Given a list, the first that the server has.
      - Hosts that have none of them, and get none from O(compose), are named in a warning.
    type: list
    elements: str
    default: [public_ipv4]
    choices:
      public_ipv4: The primary IPv4 address.
      public_ipv6: The first address of the primary IPv6 network.
      private_ipv4: The address in O(network) or, without that option, in the server's only network.
      hostname: The server's name.
      ipv4_dns_ptr: The reverse DNS name of the primary IPv4 address.
  label_selector:
    description: Only servers that match this label selector. The API applies it.
    type: str
    default: ""
  status:
    description: Only servers in one of these states. The API applies it.
    type: list
    elements: str
    default: []
    choices: [running, initializing, starting, stopping, "off", deleting, migrating, rebuilding, unknown]
  network:
    description:
      - Only servers in the network with this name or, failing that, this ID. It supplies C(hcloud_private_ipv4).
      - May be a template over extra variables.
    type: str
    default: ""
  locations:
    description: Only servers in one of these locations.
    type: list
    elements: str
    default: []
  types:
    description: Only servers of one of these types.
    type: list
    elements: str
    default: []
  images:
    description: Only servers whose image has one of these names (V(debian-12)) or OS flavours (V(debian)).
    type: list
    elements: str
    default: []
  where:
    description: Only servers for which this JMESPath condition is true. It reads the record as the API returns it.
    type: str
  hostvars_prefix:
    description: Goes before the name of each variable but C(ansible_host).
    type: str
    default: hcloud_
  hostvars_suffix:
    description: Goes after the name of each variable but C(ansible_host).
    type: str
  hostname:
    description: A template for the host's name, over its variables and extra variables. By default, the server's.
    type: str
"""

EXAMPLES = r"""
---
# Every server of the project whose token is in HCLOUD_TOKEN or HCLOUD_TOKEN_FILE.
plugin: nodeanchor.identity.hcloud

---
# One cluster, grouped by role, reached over its private network where a server has no public address.
plugin: nodeanchor.identity.hcloud
label_selector: cluster=prod
network: k8s
connect_with: [public_ipv4, private_ipv4]
keyed_groups:
  - key: hcloud_labels.role
    prefix: role

---
# Arm servers that have a private network, named after their location.
plugin: nodeanchor.identity.hcloud
where: server_type.architecture == 'arm' && private_net
hostname: "{{ hcloud_location }}-{{ hcloud_name }}"
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleParserError
from ansible.inventory.data import InventoryData
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..plugin_utils._hcloud import options, selection
from ..plugin_utils._hcloud.api import HcloudApi
from ..plugin_utils._hcloud.errors import HcloudError
from ..plugin_utils._hcloud.hostvars import Directory, server_from_hostvars
from ..plugin_utils._hcloud.paging import Record
from ..plugin_utils._hcloud.snapshot import Query, Snapshot

Variables = dict[str, Any]

FILTERS = ("label_selector", "status", "network", "locations", "types", "images", "where")


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "nodeanchor.identity.hcloud"

    inventory: InventoryData
    _vars: Variables

    def verify_file(self, path: str) -> bool:
        return path.endswith(("hcloud.yml", "hcloud.yaml")) and bool(super().verify_file(path))

    def set_options(self, task_keys: Any = None, var_options: Any = None, direct: Any = None) -> None:
        super().set_options(task_keys, var_options, options.checked(direct or {}, self.option_definitions))

    def parse(self, inventory: InventoryData, loader: DataLoader, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        earlier_hosts = set(inventory.hosts)
        try:
            api = self._connect(self._read_config_data(path), Path(path).parent)
            hosts = self._hosts(self._snapshot(api, read_cache=cache))
            self._populate(hosts)
        except (AnsibleError, HcloudError) as error:
            # Ansible would go on with half a fleet.
            for host in [host for name, host in inventory.hosts.items() if name not in earlier_hosts]:
                inventory.remove_host(host)
            # Without the cause, for which Ansible would print the nearby lines of the file: one may hold the token.
            raise AnsibleParserError(str(error)) from None
        self._warn_of_gaps(hosts, path)

    def _connect(self, config: Mapping[str, Any], directory: Path) -> HcloudApi:
        token_file = self.get_option("api_token_file")
        if config.get("api_token_file") is not None:
            path = directory / Path(self._rendered("api_token_file")).expanduser()
            token = options.read_token_file(path, "api_token_file")
        elif self.get_option("api_token") or (config.keys() & {"api_token", "token"}):
            token = self._rendered("api_token")
        elif token_file:
            token = options.read_token_file(Path(token_file).expanduser(), "HCLOUD_TOKEN_FILE")
        else:
            raise HcloudError("No Hetzner API token: set api_token, api_token_file, HCLOUD_TOKEN or HCLOUD_TOKEN_FILE.")
        if not 0 < self.get_option("timeout") <= 3600:
            raise HcloudError("The timeout option must be more than 0 and at most 3600 seconds.")
        return HcloudApi(token, self.get_option("api_endpoint"), self.get_option("timeout"))

    def _snapshot(self, api: HcloudApi, read_cache: bool) -> Snapshot:
        query = Query(api, self.get_option("label_selector").strip(), self.get_option("status"))
        if not self.get_option("cache"):
            return query.run()
        if read_cache and (cached := self.cache.get(query.cache_key)):
            return Snapshot.from_json(cached)
        snapshot = query.run()
        self.cache[query.cache_key] = snapshot.to_json()
        return snapshot

    def _hosts(self, snapshot: Snapshot) -> dict[str, Variables]:
        network_id = None
        if self.get_option("network"):
            network_id = selection.find_network(self._rendered("network"), snapshot.networks)
        filters = {name: self.get_option(name) for name in ("locations", "types", "images")}
        servers = list(selection.select(snapshot.servers, network_id=network_id, **filters))
        if self.get_option("where"):
            servers = selection.where(self.get_option("where"), servers)

        directory = Directory(snapshot.networks, snapshot.floating_ips)
        prefix, suffix = (options.tidy(self.get_option(name) or "") for name in ("hostvars_prefix", "hostvars_suffix"))
        hosts: dict[str, Variables] = {}
        for server in servers:
            plain = directory.variables(server, network_id)
            variables = {f"{prefix}{name}{suffix}": value for name, value in plain.items()}
            if address := selection.address(server, plain, self.get_option("connect_with")):
                variables["ansible_host"] = address
            name = self._rendered("hostname", variables) if self.get_option("hostname") else server["name"]
            self._require_free(name, server, hosts)
            hosts[name] = variables
        return hosts

    def _require_free(self, name: str, server: Record, hosts: Mapping[str, Variables]) -> None:
        """Ansible would merge two servers of one name into a host with one's address and the other's ID."""
        this = selection.describe(server["name"], server["id"])
        if not name:
            raise HcloudError(f"The hostname option gives an empty name for {this}.")
        earlier = self.inventory.hosts.get(name)
        rival = server_from_hostvars(hosts.get(name) or (earlier.vars if earlier else {}))
        if rival and rival.id != server["id"]:
            source = f" from {earlier.vars['inventory_file']}" if earlier and name not in hosts else ""
            raise HcloudError(
                f"The host name '{name}' would stand for both {selection.describe(rival.name, rival.id)}{source}"
                f" and {this}. Tell them apart with the hostname option."
            )

    def _populate(self, hosts: Mapping[str, Variables]) -> None:
        strict = self.get_option("strict")
        group = self.inventory.add_group(options.tidy(self.get_option("group")))
        for name, variables in hosts.items():
            host = self.inventory.hosts[self.inventory.add_host(name, group)]
            # On the host itself: by name, a group that is called the same would get them.
            for key, value in variables.items():
                host.set_variable(key, value)
            if self.get_option("compose"):
                self._set_composite_vars(self.get_option("compose"), host.get_vars(), name, strict)
        for name in hosts:
            self._add_host_to_composed_groups(self.get_option("groups"), {}, name, strict)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), {}, name, strict)

    def _warn_of_gaps(self, hosts: Mapping[str, Variables], path: str) -> None:
        filters = [name for name in FILTERS if self.get_option(name)]
        if filters and not hosts:
            self.display.warning(f"{path}: no server matches {' and '.join(filters)}.")
        if lacking := [name for name in hosts if not self.inventory.hosts[name].vars.get("ansible_host")]:
            kinds = self.get_option("connect_with")
            hint = " A server in several networks needs the network option." if "private_ipv4" in kinds else ""
            self.display.warning(
                f"{path}: connect_with ({', '.join(kinds)}) finds no address for {', '.join(lacking)}.{hint}"
            )

    def _rendered(self, option: str, variables: Variables | None = None) -> str:
        self.templar.available_variables = {**(variables or {}), **self._vars}
        try:
            value = self.templar.template(self.get_option(option))
        except AnsibleError as error:
            raise HcloudError(f"Cannot render the {option} option: {error}") from None
        return "" if value is None else options.tidy(value)
