"""No input gives a 500. For a longer search, set ODF_FUZZ_EXAMPLES, and ODF_FUZZ_SEED for other inputs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urljoin

import httpx
import pytest
from console_stock import Routes, Stock, crawl
from lxml import html

pytestmark = pytest.mark.slow

PAGING = ["after", "before", "offset"]
ODD = ["", "-1", "9" * 30, "1e999", "null", "[", "\0", "\N{PILE OF POO}%\"'<=,", "0001-01-01T00:00", "9999-12-31T23:59"]


@pytest.fixture
def site(serve, start):
    stock = Stock(start)
    stock.fill()
    return serve(stock.odf)


def test_schemathesis_finds_no_failure_in_the_api(site, tmp_path):
    odf, token = site.odf, site.accounts.add_token("fuzzer", "admin")
    ids = [
        *(error.id for error in odf.errors()),
        *(task.id for task in odf.tasks()),
        *(one.id for one in odf.records()),
    ]
    known = {"id": ids[::2], "process": odf.processes(), "name": ["ledger"]}
    settings = [f"[dictionaries.{name}]\nvalues = {json.dumps(values)}" for name, values in known.items()]
    settings += ["[parameters]", *(f'"path.{name}" = {{ dictionary = "{name}", probability = 0.7 }}' for name in known)]
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
    options = {
        "--header": f"Authorization: Bearer {token}", "--checks": "not_a_server_error", "--phases": "fuzzing",
        "--seed": os.environ.get("ODF_FUZZ_SEED", "1"), "--max-examples": os.environ.get("ODF_FUZZ_EXAMPLES", "10"),
        "--generation-database": "none", "--suppress-health-check": "all", "--request-timeout": "120",
    }  # fmt: skip
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/api/openapi.json", "--no-color"]
    command += [f"{name}={value}" for name, value in options.items()]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "*"})
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr
    operations = [path for _, path in Routes(site).all if re.match("/api/(?!openapi)|/metrics|/healthz", path)]
    assert f"Tested: {len(operations)}\n" in run.stdout
    assert len({event.kind for event in odf.events(audit=True, by="fuzzer")}) > 2, "it never got past the checks"


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")  # as of a bulk action
def test_no_odd_value_in_any_field_of_any_form_gives_a_500(site):
    client, routes, forms, failed = site.user("admin", name="zed"), Routes(site), {}, []
    for address, response in crawl(client, routes):
        for form in html.fromstring(response.text).forms if "text/html" in response.headers["Content-Type"] else ():
            action, names = urljoin(address, form.action or ""), sorted(set(form.inputs.keys()) - {"csrf"})
            forms.setdefault((form.method, routes.of(form.method, action), *names), (action, form.form_values()))
    del forms["POST", "/sign-out"]
    assert len(forms) > 15
    for (method, _, *names), (action, values) in forms.items():
        for name, odd in ((name, odd) for name in names for odd in ODD):
            sent = {"data" if method == "POST" else "params": dict(values) | {name: odd}}
            # A refusal's page would take most of the time, and is the same for all.
            response = client.request(
                method, action, **sent, follow_redirects=False, headers={"Sec-Fetch-Dest": "empty"}
            )
            failed += [(method, action, name, odd)] if response.status_code >= 500 else []
    assert failed == []
    assert client.get("/users").url.path == "/users", "the session must have lasted"


def test_no_odd_address_gives_a_500(site):
    client, routes, addresses = site.user("admin", name="zed"), Routes(site), {}
    for address, _ in crawl(client, routes):
        url, route = httpx.URL(address), routes.of("GET", address)
        for odd in ODD:
            addresses.setdefault((route, "", odd), re.sub("{.*?}", quote(odd, safe=""), route))
            for name in [*url.params, *PAGING] if "{" not in route else url.params:
                addresses.setdefault((route, name, odd), str(url.copy_set_param(name, odd)))
    headers = {"Sec-Fetch-Dest": "empty"}
    assert [one for one in sorted(set(addresses.values())) if client.get(one, headers=headers).status_code >= 500] == []
