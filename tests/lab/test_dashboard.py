"""The dashboard: its API, its guards, and the page in a real browser."""

import json
import shutil
from contextlib import closing
from http.client import HTTPConnection

import pytest

from servers.dashboard.app import Dashboard
from servers.dashboard.console import Console


@pytest.fixture
def dashboard(redis_cluster, zk_ensemble):
    with closing(Dashboard(Console([redis_cluster, zk_ensemble]))) as dashboard:
        yield dashboard


def ask(dashboard, path, body=None, **headers):
    own = {"Authorization": f"Bearer {dashboard.token}", "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", dashboard.port)) as connection:
        connection.request("GET" if body is None else "POST", path, body, own | headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def test_another_site_cannot_drive_it(dashboard, redis_cluster):
    kill = json.dumps({"nodes": ["redis-1"]})
    assert ask(dashboard, "/api/faults/kill", kill, Authorization="")[0] == 403
    assert ask(dashboard, "/api/faults/kill", kill, Host="rebound.example")[0] == 400
    assert ask(dashboard, "/api/state", Authorization="Bearer guess")[0] == 403
    assert redis_cluster.nodes[0].running


@pytest.mark.parametrize("body", ["[]", "{", '{"nodes": 1}', '{"unknown": 1}'])
def test_a_malformed_request_is_refused(dashboard, body):
    assert ask(dashboard, "/api/faults/kill", body)[0] == 400


def test_a_lock_queue_is_listed_in_order(dashboard, zk_ensemble):
    clients = [zk_ensemble.client() for _ in range(2)]
    for client, prefix in zip(clients, "za", strict=True):
        client.create(f"/lock/{prefix}-", ephemeral=True, sequence=True, makepath=True)
    (queue,) = ask(dashboard, "/api/sessions")[1]["queues"]
    assert queue["path"] == "/lock"
    assert [int(w["session"], 16) for w in queue["waiters"]] == [c.client_id[0] for c in clients]


@pytest.mark.peers
def test_killing_a_master_from_the_page_shows_the_promotion(dashboard, zk_ensemble):
    from playwright.sync_api import expect, sync_playwright

    markup = "<img src=x onerror=alert(1)>"
    zk_ensemble.client().create(f"/{markup}", markup.encode())
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(dashboard.url)
        expect(page.locator("[data-node=redis-4] .role")).to_have_text("replica of redis-1")
        page.get_by_role("button", name="Kill redis-1").click()
        expect(page.locator("[data-node=redis-1] .role")).to_have_text("stopped")
        expect(page.locator("[data-node=redis-4] .role")).to_have_text("master")
        expect(page.locator("#timeline [data-kind=promoted]")).to_contain_text("redis-4")
        expect(page.locator("#timeline [data-kind=failed]").first).to_contain_text("node redis-1 ")

        page.get_by_role("button", name=markup).click()
        expect(page.locator("#znode pre")).to_have_text(markup)
        assert page.locator("main img").count() == 0
