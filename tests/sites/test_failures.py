"""A use case is killed, frozen, broken or reloaded, or the site itself ends: the others go on, and nothing is lost."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from console_site import text
from running_site import CODE, RunningSite, use_case
from servers import Postgres, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    use_case(tmp_path / "bots/orders")
    use_case(tmp_path / "bots/payroll")
    return tmp_path / "bots"


def hold(site, name, *numbers):
    """Submit records, the first of which then stays in its step."""
    (site.folder / name / "hold").touch()
    site.submit(name, "orders", *numbers)
    wait_for((site.folder / name / "held").exists)


def booked(site, name, count):
    (site.folder / name / "hold").unlink(missing_ok=True)
    wait_for(lambda: len(site.records(name, process="orders", state="completed")) == count)
    return sorted((site.folder / name / "ledger").read_text().split())


def test_a_killed_use_case_comes_back_and_loses_nothing(folder):
    with RunningSite(folder, "-DlogFormat=json") as site:
        before = site.until("running")
        hold(site, "payroll", "A", "B", "C")
        for pid in before["payroll"]["pids"].values():
            os.kill(pid, signal.SIGKILL)
        assert site.run("orders", "SO-1")
        wait_for(lambda: site.usecases()["payroll"]["restarts"] == 2)
        after = site.until("running")
        assert booked(site, "payroll", 3) == ["A", "B", "C"]
        assert after["orders"]["pids"] == before["orders"]["pids"]
        assert "was killed by signal 9" in text(site.admin.get("/"), "//*[@data-usecase='payroll']")
        assert {line.get("usecase") for line in site.json_lines() if "Serving" in line["message"]} == set(after)


def test_a_frozen_use_case_holds_up_no_page_and_no_other(folder):
    with RunningSite(folder, answer_wait=3) as site:
        pids = site.until("running")["payroll"]["pids"].values()
        site.task("orders", "SO-1")
        hold(site, "payroll", "A", "B")
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        with ThreadPoolExecutor(1) as pool:
            own_page = pool.submit(site.admin.get, "/u/payroll/errors")
            time.sleep(0.5)
            assert "It does not answer" in text(site.admin.get("/"), "//*[@data-usecase='payroll']")
            inbox = text(site.admin.get("/tasks"))
            assert "SO-1" in inbox and "leaves out the tasks of payroll (not answering)" in inbox
            assert 'odf_usecase_up{usecase="payroll"} 0' in site.api.get("/metrics").text
            assert site.api.get("/api/search?q=SO-1").json()["missing"] == ["payroll"]
            assert site.run("orders", "SO-2")
            assert own_page.result().status_code in (503, 504)
        assert "payroll is not answering" in site.api.get("/u/payroll/api/status").json()["detail"]
        for pid in pids:
            os.kill(pid, signal.SIGCONT)
        site.until("running")
        assert booked(site, "payroll", 2) == ["A", "B"]


def test_a_frozen_worker_is_shown_while_its_console_answers(folder):
    with RunningSite(folder) as site:
        worker = site.until("running")["payroll"]["pids"]["worker"]
        os.kill(worker, signal.SIGSTOP)
        assert site.until("frozen", "payroll")["orders"]["state"] == "running"
        assert "Its worker is frozen" in text(site.admin.get("/"), "//*[@data-usecase='payroll']")
        assert 'odf_usecase_up{usecase="payroll"} 0' in site.api.get("/metrics").text
        os.kill(worker, signal.SIGCONT)
        site.until("running")


def test_two_folders_with_one_name_are_refused_until_one_is_renamed(folder):
    use_case(folder / "Pay roll"), use_case(folder / "pay-roll")
    with RunningSite(folder) as site:
        assert "'Pay roll' and 'pay-roll'" in site.until("failing", "pay-roll")["pay-roll"]["detail"]
        assert "rename one" in site.command("exec", "pay-roll", "status").stderr
        (folder / "Pay roll").rename(folder / "wages")
        site.api.post("/api/usecases/pay-roll/reload").raise_for_status()
        assert site.run("pay-roll", "A")
        assert (folder / "pay-roll/ledger").exists()


def test_broken_use_cases_say_why_and_start_once_they_are_mended(folder):
    (folder / "payroll/__init__.py").write_text("import no_such_library")
    (use_case(folder / "travel") / ".env").write_text("A=1\n\nODF_SECRET_KEY='hunter2\n")
    (use_case(folder / "lonely") / ".venv").mkdir()
    with RunningSite(folder) as site:
        site.until("running", "orders")
        assert site.run("orders", "SO-1")
        found = site.until("failing", "payroll", "travel", "lonely")
        assert "No module named 'no_such_library'" in found["payroll"]["detail"]
        assert ".env, line 3" in found["travel"]["detail"] and "hunter2" not in site.said
        assert ".venv/bin/python" in found["lonely"]["detail"]
        page = site.user("viewer", "viewer").get("/").text
        assert "exited with code 2" in page and "no_such_library" not in page
        wait_for(lambda: "starts again in 0.5 s" in site.said)
        (folder / "payroll/__init__.py").write_text(CODE)
        (folder / "travel/.env").write_text("A=1\n")
        assert site.command("reload", "travel").stdout == "Reloaded travel.\n"
        site.until("running", "payroll", "travel")
        assert site.run("payroll", "A") and site.run("travel", "B")


def test_a_reload_takes_only_code_that_passes_the_check(folder):
    source = folder / "payroll/__init__.py"
    with RunningSite(folder) as site:
        before = site.until("running")
        site.task("payroll", "waits")
        newer = CODE.replace('"first"}', '"the second"}')
        without_step = newer.replace("[first, second, Post]", "[first, second]")
        for code, reason in ((newer + "\ndef (", "SyntaxError"), (without_step, "1 will be held at 'Post'")):
            source.write_text(code)
            refused = site.command("reload", "payroll")
            assert refused.returncode == 2 and reason in refused.stderr
            assert site.usecases()["payroll"]["pids"] == before["payroll"]["pids"]
            assert site.run("payroll", reason)["release"] == "first"

        os.kill(before["payroll"]["pids"]["worker"], signal.SIGKILL)
        wait_for(lambda: site.usecases()["payroll"]["detail"] == "the code on disk is still refused")
        source.write_text("print('{ hello')\n" + newer)
        assert site.command("reload", "payroll").stdout == "Reloaded payroll.\n"
        assert site.run("payroll", "new")["release"] == "the second"

        source.write_text(without_step)
        assert "will be held" in site.command("reload", "payroll", "--force").stdout
        assert site.usecases()["orders"]["pids"] == before["orders"]["pids"]
        assert text(site.admin.get("/audit")).count("Refuse code") == 2


def test_a_use_case_is_added_and_stopped_while_the_rest_go_on(folder):
    with RunningSite(folder) as site:
        before = site.until("running")
        use_case(folder / "Finance/Credit notes")
        assert site.usecases()["finance.credit-notes"]["state"] == "new"
        assert site.command("start", "finance.credit-notes").returncode == 0
        assert site.run("finance.credit-notes", "A")

        hold(site, "payroll", "A")
        with ThreadPoolExecutor(1) as pool:
            stopping = pool.submit(site.command, "stop", "payroll")
            site.until("stopping", "payroll")
            assert "try again when that is done" in site.command("start", "payroll").stderr
            (folder / "payroll/hold").unlink()
            assert stopping.result().stdout == "Stopped payroll.\n"
        assert not any(map(psutil.pid_exists, before["payroll"]["pids"].values()))
        assert "payroll is stopped" in text(site.admin.get("/u/payroll/"))
        assert site.usecases()["orders"]["pids"] == before["orders"]["pids"]
    with RunningSite(folder) as site:
        assert site.until("running", "orders")["payroll"]["state"] == "stopped"
        site.api.post("/api/usecases/payroll/start").raise_for_status()
        assert booked(site, "payroll", 1) == ["A"]


def test_a_killed_site_leaves_no_process_and_loses_nothing(folder):
    (folder / "site.properties").write_text('workers={"orders": 2}')
    with RunningSite(folder) as site:
        wait_for(lambda: len(site.until("running")["orders"]["status"]["workers"]) == 2)
        hold(site, "orders", "A", "B")
        hold(site, "payroll", "C", "D")
        os.kill(site.usecases()["payroll"]["pids"]["worker"], signal.SIGSTOP)
        assert len(site.family()) >= 8
        site.process.kill()
        wait_for(lambda: not site.survivors())
        assert "no site runs" in site.command("status").stderr
    with RunningSite(folder) as site:
        site.until("running")
        assert booked(site, "orders", 2) + booked(site, "payroll", 2) == ["A", "B", "C", "D"]


def test_sigterm_lets_running_steps_finish_and_ends_a_frozen_use_case_in_time(folder):
    with RunningSite(folder, "-DstopWait=10") as site:
        os.kill(site.until("running")["payroll"]["pids"]["worker"], signal.SIGSTOP)
        hold(site, "orders", "A")
        site.family()
        site.process.terminate()
        site.until("stopping", "orders")
        (folder / "orders/hold").unlink()
        assert site.process.wait(120) == 0 and not site.survivors()
        assert '"completed"' in site.command("exec", "orders", "records", "--json").stdout
        assert (folder / "orders/ledger").read_text() == "A\n"


def test_a_use_case_that_loses_its_postgresql_harms_no_other(folder):
    with Postgres() as server:
        (folder / "payroll/.env").write_text(f"ODF_DATABASE_URL={server.create()}")
        with RunningSite(folder, answer_wait=3) as site:
            site.until("running")
            hold(site, "payroll", "A", "B")
            server.stop()
            assert "It does not answer" in text(site.admin.get("/"), "//*[@data-usecase='payroll']")
            assert site.run("orders", "SO-1")
            server.start()
            wait_for(lambda: site.api.get("/u/payroll/healthz").is_success)
            assert booked(site, "payroll", 2) == ["A", "B"]


def test_the_sites_own_database_is_not_its_use_cases(folder, postgres_url):
    with RunningSite(folder, environment={"ODF_DATABASE_URL": postgres_url}) as site:
        site.until("running")
        assert site.run("orders", "SO-1")
    assert [path.parts[-3] for path in sorted(folder.glob("**/odf.db"))] == ["orders", "payroll"]
