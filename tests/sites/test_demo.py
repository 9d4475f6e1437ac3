"""The site of the examples."""

import subprocess
import sys
from pathlib import Path

import pytest
from lxml import html
from running_site import RunningSite

PLAYED = ("payables", "travel", "mailed-invoices", "patterns")


@pytest.mark.slow
def test_the_examples_run_as_a_site_with_a_history(tmp_path):
    script = Path(__file__).parents[2] / "examples/demo_site.py"
    for _ in range(2):
        subprocess.run([sys.executable, script, tmp_path / "bots", "7"], check=True)
    with RunningSite(tmp_path / "bots") as site:
        found = site.until("running")
        assert set(found) == {*PLAYED, "claims"} and found["travel"]["status"]["errors_in_doubt"] == 1
        assert all(found[name]["status"]["transactions"]["COMPLETED"] >= 5 for name in PLAYED)
        for name in PLAYED:
            pages = html.fromstring(site.admin.get(f"/u/{name}/").text).xpath(
                "//*[@id='nav' or @id='processes']//@href"
            )
            assert len(pages) > 8
            for address in pages:
                found = html.fromstring(site.admin.get(address).raise_for_status().text).xpath("//main//@href")
                assert all(one.startswith((f"/u/{name}/", "/account", "/sign-in", "#")) for one in found), address
