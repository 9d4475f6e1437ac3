"""Bulk actions that meet, through two consoles and on two workers, each a process of its own."""

import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import servers
from console_site import Site, text
from fleet import notes

FOLDER = Path(__file__).with_name("payments_usecase")
COUNT = 600


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/healthz", trust_env=False).is_success


@pytest.fixture
def sites(start, database, workers, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    odf, defines = start(FOLDER, clock=None), [f"-D{name}={value}" for name, value in database.items()]
    odf.submit("payments", [{"number": n, "account": ""} for n in range(COUNT)])
    odf.run_until_idle()
    with ExitStack() as stack:
        sites = [Site(odf, f"http://127.0.0.1:{servers.free_port()}") for _ in range(2)]
        for site in sites:
            command = [
                sys.executable,
                "-m",
                "odf.cli",
                "-u",
                FOLDER,
                *defines,
                "console",
                "--port",
                site.url.split(":")[-1],
            ]
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)
            stack.callback(lambda site=site: [client.close() for client in site.clients])
            workers.serve(FOLDER)
        servers.wait_for(lambda: all(answers(site.url) for site in sites) and len(notes("worker")) == 2)
        yield sites


@pytest.mark.slow
@pytest.mark.parametrize("rival", ["retry", "abort"])
def test_each_error_is_taken_by_one_of_two_operators_and_each_is_told_their_own_share(sites, rival):
    odf, users = sites[0].odf, {"ann": "retry", "bob": rival}
    clients = {name: site.user(name=name) for site, name in zip(sites, users, strict=True)}
    group = odf.error_groups()[0].group
    forms = {
        name: clients[name].form(f"/errors/confirm?action={action}&group={group}") for name, action in users.items()
    }
    [late] = odf.submit("payments", [{"number": COUNT, "account": ""}])
    servers.wait_for(lambda: odf.count_errors() == COUNT + 1)

    def send(name):
        target, values = forms[name]
        told = text(clients[name].post(target, data=values | {"field.set.account": name}).raise_for_status())
        servers.wait_for(lambda: "<progress" not in clients[name].get("/").text)
        return told + text(clients[name].get("/"))

    with ThreadPoolExecutor(2) as pool:
        told = dict(zip(users, pool.map(send, users), strict=True))
    servers.wait_for(lambda: sum(odf.count_transactions().get(end, 0) for end in ("COMPLETED", "ABORTED")) == COUNT)

    closed = [error for error in odf.errors(include_closed=True) if error.resolution]
    paid = sorted((number, account) for number, account, _ in notes("paid"))
    assert paid == sorted((one.input["number"], one.resolved_by) for one in closed if one.resolution == "retried")
    assert (len(closed), [error.record for error in odf.errors()]) == (COUNT, [late])
    shares = Counter(error.resolved_by for error in closed)
    acts = [event for event in odf.events(audit=True, limit=3 * COUNT) if event.record]
    assert Counter(event.by for event in acts) == shares
    for name, action in users.items():
        assert f"{'Retried' if action == 'retry' else 'Aborted'} {shares[name]} record" in told[name]
