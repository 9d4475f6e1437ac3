import json
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner
from console_site import PASSWORD
from odf_console.accounts import Accounts

from odf.app import Odf
from odf.cli import main


@pytest.fixture
def options(tmp_path):
    return ["-u", "bpmn_patterns", "-D", f"dataDir={tmp_path}"]


@pytest.mark.slow
@pytest.mark.parametrize("command", [["console"], ["serve", "--console"]])
def test_the_command_prints_a_link_that_signs_in_and_it_stops_when_asked(options, command):
    program = [sys.executable, "-m", "odf.cli", *options, *command, "--port", "0"]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as console:
        try:
            url, link = (console.stdout.readline().split()[-1] for _ in range(2))
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                assert client.get("/api/errors").status_code == 401
                client.get(link)
                assert client.get("/api/errors").json() == []
        finally:
            console.terminate()
    assert console.returncode == 0 or sys.platform == "win32"


def test_users_and_tokens_are_managed_from_the_command_line(options, tmp_path):
    def users(*arguments, **more):
        result = CliRunner().invoke(main, [*options, "users", *arguments, "--json"], **more)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    assert "/sign-in?code=" in users("add", "clerk", "--team", "Sales, Support")["link"]
    users("password", "clerk", input=f"{PASSWORD}\n{PASSWORD}\n")
    users("change", "clerk", "--role", "viewer")
    kept, removed = users("token", "erp")["token"], users("token", "old")["token"]
    users("remove", "old")
    assert users("list") == [
        {"name": "clerk", "role": "viewer", "teams": ["Sales", "Support"], "kind": "user", "email": None},
        {"name": "erp", "role": "operator", "teams": [], "kind": "token", "email": None},
    ]
    with Odf.load("bpmn_patterns", dataDir=tmp_path) as odf:
        accounts = Accounts(odf)
        assert accounts.with_password("clerk", PASSWORD).name == "clerk"
        assert (accounts.with_token(kept).name, accounts.with_token(removed)) == ("erp", None)
