import random

import pytest

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.errors import HcloudError
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.paging import MAX_REQUESTS, Page, read_all
from tests.lab.hetzner_api import Fault, reads, records


class ChangingList:
    """A list of IDs, paged as the API pages, that calls `change` before every request but the first."""

    def __init__(self, ids, change=lambda ids: None, omit=()):
        self.ids, self.change, self.omit = list(ids), change, omit
        self.always_present = set(self.ids)
        self.requests = 0

    def fetch(self, number, size):
        assert 1 <= size <= 50
        if self.requests:
            self.change(self.ids)
            self.ids.sort()
            self.always_present.intersection_update(self.ids)
        self.requests += 1
        meta = {"next_page": number + 1 if number * size < len(self.ids) else None, "total_entries": len(self.ids)}
        shown = [{"id": id} for id in self.ids[(number - 1) * size : number * size]]
        return Page.from_reply(shown, {key: value for key, value in meta.items() if key not in self.omit}, size)

    def read(self, filtered=False):
        return [record["id"] for record in read_all(self.fetch, filtered=filtered)]


@pytest.mark.parametrize("omit", [(), ("total_entries",), ("total_entries", "next_page")])
@pytest.mark.parametrize("filtered", [False, True])
def test_a_steady_list_is_read_exactly_whatever_its_meta_lacks(filtered, omit):
    for count in (0, 1, 49, 50, 51, 99, 100, 101, 150, 777, 5000):
        assert ChangingList(range(count), omit=omit).read(filtered) == list(range(count))


@pytest.mark.parametrize(
    ("count", "filtered", "requests"), [(50, False, 1), (100, False, 3), (1000, False, 21), (1000, True, 25)]
)
def test_the_number_of_requests(count, filtered, requests):
    steady = ChangingList(range(count))
    steady.read(filtered)
    assert steady.requests == requests


def assert_nothing_hidden(changing, filtered):
    found = changing.read(filtered)
    assert found == sorted(set(found))
    assert changing.always_present <= set(found)


@pytest.mark.parametrize("omit", [(), ("total_entries", "next_page")])
def test_deletions_and_creations_hide_nothing(omit):
    for seed in range(150):
        chance = random.Random(seed)
        new_ids = iter(range(10_000, 100_000))

        def change(ids, chance=chance, new_ids=new_ids):
            for _ in range(min(len(ids), chance.choice([0, 1, 1, 3, 60]))):
                ids.pop(chance.randrange(len(ids)))
            ids.extend(next(new_ids) for _ in range(chance.choice([0, 1, 1, 3, 10])))

        assert_nothing_hidden(ChangingList(range(chance.randrange(51, 400)), change, omit), filtered=False)


def test_a_creation_with_a_low_id_hides_nothing():
    assert_nothing_hidden(ChangingList(range(500), lambda ids: ids.append(ids[0] - 1)), filtered=False)


def test_servers_that_start_and_stop_matching_a_filter_hide_nothing():
    for seed in range(150):
        chance = random.Random(seed)

        def swap(ids, chance=chance):
            for newcomer in chance.sample(sorted(set(range(600)) - set(ids)), 5):
                ids[chance.randrange(len(ids))] = newcomer

        assert_nothing_hidden(ChangingList(range(0, 600, 2), swap), filtered=True)


def test_a_list_with_no_end_is_refused():
    runaway = ChangingList(range(100), lambda ids: ids.extend(range(len(ids), len(ids) + 60)))
    with pytest.raises(HcloudError, match="too long, or changes too fast"):
        runaway.read()
    assert runaway.requests == MAX_REQUESTS


@pytest.mark.parametrize("filters", [{}, {"status": ["running"]}])
def test_the_client_survives_a_replacement_before_every_page(hetzner, client, filters):
    servers = hetzner.project.servers = [records.server(id, f"s{id}") for id in range(1, 161)]

    def replace_the_oldest(request):
        servers.pop(0)
        servers.append(records.server(servers[-1]["id"] + 1, f"new{len(hetzner.requests)}"))

    hetzner.before_request = replace_the_oldest
    found = {server["id"] for server in client.servers(**filters)}
    assert found >= set(range(servers[0]["id"], 161))


def test_the_client_reads_on_past_a_page_with_no_meta(hetzner, client):
    hetzner.project.servers = [records.server(id, f"s{id}") for id in range(1, 121)]
    hetzner.inject(Fault(200, {"servers": hetzner.project.servers[:50]}))
    assert len(client.servers()) == 120


@pytest.mark.parametrize("filters", [{}, {"status": ["running"]}])
def test_the_client_follows_a_lower_page_limit(hetzner, client, monkeypatch, filters):
    monkeypatch.setattr(reads, "MAX_PER_PAGE", 20)
    hetzner.project.servers = [records.server(id, f"s{id}") for id in range(1, 121)]
    assert len(client.servers(**filters)) == 120
