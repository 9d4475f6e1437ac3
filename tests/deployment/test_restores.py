"""A restored database starts paused, and says which steps to check."""

import json
import shutil
from collections import Counter

import pytest
import servers
from bpmn_models import Rig, compensation, each, element, flows, notes, process
from click.testing import CliRunner

from odf.alerts.alert import AlertTask
from odf.alerts.delivery import deliver_alerts
from odf.cli import main
from odf.core import BotTask, ManualTask, Process, TaskInput, hookimpl
from odf.recovery import Fallback
from odf.schedule import Every
from odf.transaction import Input, InputMonitorTask

done = []


class Note(BotTask):
    def __init__(self, order: TaskInput):
        self.order = order

    def run(self):
        done.append((type(self).__name__, self.order.get("id"), self.order.idempotency_key))


class Book(Note):
    def compensate(self, result):
        done.append(("undo", self.order.get("id"), self.order.idempotency_key))


class PayElsewhere(Note):
    repeatable = False


class Pay(Note):
    repeatable = False
    recovery = (Fallback(PayElsewhere),)


class Inbox(InputMonitorTask):
    def poll(self):
        return []


ORDERS = Process("orders", [Book, ManualTask("approve"), Pay, Note])
IDLE = Process("idle", [Pay])


@pytest.fixture(autouse=True)
def _nothing_done():
    done.clear()


def restore_file(odf, path):
    return f"sqlite:///{odf.backup(path)}"


def restore_dump(server, source, target, *options):
    server.run("pg_dump", "--format=custom", "--file=dump", source)
    server.run("pg_restore", "--single-transaction", *options, f"--dbname={target}", "dump")
    return target


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, tmp_path):
    """Opens the original, and gives the URL of a restored backup of it, on each database."""
    if request.param == "postgresql":
        server, original = request.getfixturevalue("postgres"), request.getfixturevalue("postgres_url")
    start = request.getfixturevalue("start")  # after the database, so that it is closed first

    class File:
        def open(self, *processes, url="sqlite:///odf.db", **settings):
            return start(*processes, databaseUrl=url, **settings)

        def restore(self, odf):
            return restore_file(odf, tmp_path / "backup.db")

    class Server:
        def open(self, *processes, url=None, **settings):
            return start(*processes, databaseUrl=url or original, **settings)

        def restore(self, odf):
            return restore_dump(server, original, server.create())

    return File() if request.param == "sqlite" else Server()


def states(odf):
    return {name: one.state for name, one in odf.status().processes.items()}


def alerts(odf):
    return [line.message for line in odf.events(kind="alert.restored")]


def to_check(odf):
    return {f"{one.process}/{one.step}": (one.at, one.ahead, one.new_input) for one in odf.steps_to_check()}


def test_work_in_flight_waits_for_resume_and_keeps_its_keys(site):
    odf = site.open(ORDERS, IDLE)
    odf.submit("orders", [{"id": 1}])
    url = site.restore(odf)
    odf.run_until_idle()
    assert (len(done), alerts(odf)) == (1, [])

    restored = site.open(ORDERS, IDLE, url=url)
    restored.run_until_idle()
    assert (states(restored), len(done)) == ({"orders": "paused", "idle": "running"}, 1)
    assert "was restored" in restored.status().processes["orders"].reason
    restored.resume()
    again = site.open(ORDERS, IDLE, url=url)
    again.run_until_idle()
    assert done == [done[0]] * 2
    [alert] = alerts(again)
    assert "Paused orders" in alert and "odf steps-to-check" in alert


def test_input_that_a_restore_lost_is_taken_again_with_its_keys(site):
    class Mails(InputMonitorTask):
        def poll(self):
            return [Input("mail 1", {"id": "polled"})]

    def take(odf):
        odf.resume()
        odf.submit("charges", [{"id": "keyed"}], key="id")
        odf.run_until_idle()

    processes = Process("charges", [Note]), Process("mails", [Mails, Note])
    odf = site.open(*processes)
    url = site.restore(odf)
    take(odf)
    take(site.open(*processes, url=url))
    assert sorted(Counter(done).values()) == [2, 2]


@pytest.mark.parametrize("was_aborted", [False, True])
@pytest.mark.parametrize(("again", "keys"), [({"cents": 999, "id": "A"}, 1), ({"id": "A", "cents": 100}, 2)])
def test_a_row_that_is_corrected_after_a_restore_gets_new_keys(site, was_aborted, again, keys):
    charges = Process("charges", [Note])
    odf = site.open(charges)
    if was_aborted:
        odf.submit("charges", [{"id": "A"}], key="id")
        odf.abort(process="charges")
    url = site.restore(odf)
    for one, row in (odf, {"id": "A", "cents": 999}), (site.open(charges, url=url), again):
        one.resume()
        one.submit("charges", [row], key="id")
        one.run_until_idle()
    assert (len(done), len(set(done))) == (2, keys)


@pytest.mark.parametrize("key", ["id", None])
def test_a_new_record_never_gets_the_key_of_one_that_the_restore_lost(site, key):
    charges = Process("charges", [Note])
    odf = site.open(charges)

    def take(odf, order):
        odf.submit("charges", [{"id": order}], key=key)
        odf.run_until_idle()

    take(odf, "A")
    url = site.restore(odf)
    take(odf, "B")
    take(site.open(charges, url=url), "C")
    assert [order for _, order, _ in done] == ["A", "B", "C"]
    assert len({key for _, _, key in done}) == 3


def test_monitors_and_schedules_are_paused_with_nothing_in_flight(site):
    processes = [Process("mail", [Inbox, Book]), Process("nightly", [Book], schedule=Every(3600)), IDLE]
    restored = site.open(*processes, url=site.restore(site.open(*processes)))
    assert states(restored) == {"mail": "paused", "nightly": "paused", "idle": "running"}
    assert to_check(restored) == {"mail/Book": (0, 0, True), "nightly/Book": (0, 0, True)}


def test_a_process_that_was_paused_already_shows_both_reasons(site):
    odf = site.open(ORDERS)
    odf.submit("orders", [{}])
    odf.pause(by="ann")
    reason = site.open(ORDERS, url=site.restore(odf)).status().processes["orders"].reason
    assert "was restored" in reason and "paused by ann" in reason


def test_the_alert_is_delivered_although_an_earlier_one_was_under_way(start, tmp_path):
    class Send(AlertTask):
        def send(self, alert):
            done.append(alert.kind)

    class Channel:
        @hookimpl
        def odf_setup(self, engine):
            deliver_alerts(engine, "test", Send)

    odf = start(ORDERS, plugins=[Channel()], databaseUrl="sqlite:///odf.db")
    odf.submit("orders", [{}])
    for name in ("first.db", "second.db"):
        odf = start(ORDERS, plugins=[Channel()], databaseUrl=restore_file(odf, tmp_path / name))
    odf.run_until_idle()
    assert done == ["restored", "restored"]


def test_a_backup_marks_every_use_case_in_its_file(start, tmp_path):
    one, other = (start(ORDERS, code=code, databaseUrl="sqlite:///odf.db") for code in ("one", "other"))
    other.submit("orders", [{}])
    assert states(start(ORDERS, code="other", databaseUrl=restore_file(one, tmp_path / "b.db"))) == {"orders": "paused"}


def test_the_steps_to_check_are_those_that_records_are_at_or_may_come_to(start):
    odf = start(ORDERS, IDLE)
    odf.submit("orders", [{}] * 3)
    odf.run_until_idle()
    odf.complete(odf.tasks()[0].id, {})
    odf.submit("orders", [{}] * 4)
    assert to_check(odf) == {
        "orders/Book": (4, 0, False),
        "orders/Pay": (1, 6, False),
        "orders/Pay>PayElsewhere": (0, 7, False),
    }


def test_the_steps_to_check_follow_a_model_into_scopes_and_calls_and_count_a_record_once(tmp_path, start, clock):
    def undoable(id, *inside):
        task = element("scriptTask", id, "<script>1</script>", *inside)
        return task + notes(f"un{id}", isForCompensation="true") + compensation(id, f"un{id}")

    rig = Rig(tmp_path / "usecase", start, clock)
    rig.processes.append(IDLE)
    rig.load(
        process(
            undoable("passed"),
            element("parallelGateway", "fork"),
            element("userTask", "left"),
            element("userTask", "right"),
            element("parallelGateway", "join"),
            element("subProcess", "inner", undoable("book", each("items")), flows("start2 book end2")),
            element("callActivity", "call", calledElement="idle"),
            flows("start passed fork left join inner call end", "fork right join"),
        )
    ).run({"items": [1]})
    assert to_check(rig.odf) == {
        "p/book": (0, 1, False),
        "idle/Pay": (0, 1, False),
        "idle/Pay>PayElsewhere": (0, 1, False),
    }


def test_a_dump_that_replaces_the_tables_of_its_own_database_is_noticed(start, postgres, postgres_url):
    with start(ORDERS, databaseUrl=postgres_url) as odf:
        odf.submit("orders", [{}])
    restore_dump(postgres, postgres_url, postgres_url, "--clean")
    assert states(start(ORDERS, databaseUrl=postgres_url)) == {"orders": "paused"}


def test_a_program_that_stays_up_notices_a_restore_when_it_connects_again(postgres, postgres_url, start):
    odf = start(ORDERS, databaseUrl=postgres_url)
    odf.submit("orders", [{}])
    restored = restore_dump(postgres, postgres_url, postgres.create())
    postgres.drop(postgres_url)
    postgres.sql(f"ALTER DATABASE {restored.rpartition('/')[2]} RENAME TO {postgres_url.rpartition('/')[2]}")
    odf.run_until_idle()
    assert (states(odf), done) == ({"orders": "paused"}, [])


def test_a_user_who_may_not_ask_for_the_cluster_still_notices_a_restore(start, postgres, postgres_url):
    postgres.sql("CREATE USER plain PASSWORD 'plain'; GRANT ALL ON SCHEMA public TO plain", postgres_url)
    postgres.sql("REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC", postgres_url)

    def as_plain(url):
        return url.replace(f"odf:{postgres.password}", "plain:plain")

    with start(ORDERS, databaseUrl=as_plain(postgres_url)) as odf:
        odf.submit("orders", [{}])
        odf.run_until_idle()
    restored = restore_dump(postgres, postgres_url, postgres.create())
    assert states(start(ORDERS, databaseUrl=as_plain(restored))) == {"orders": "paused"}


def test_a_promoted_standby_is_no_restore(start):
    with servers.Postgres() as primary, servers.Standby(primary) as standby:
        standby.make_synchronous()
        with start(ORDERS, databaseUrl=standby.url_of_either()) as odf:
            odf.submit("orders", [{}])
            primary.crash()
            standby.promote()
            odf.run_until_idle()
            assert (len(done), alerts(odf)) == (1, [])
        with start(ORDERS, databaseUrl=standby.url()) as odf:
            assert states(odf) == {"orders": "running"}


class Recovered(servers.Postgres):
    """A base backup of `original`, recovered from its write-ahead log up to the restore point `back`."""

    def __init__(self, original):
        super().__init__()
        self.original = original

    def install(self):
        self.make_room()
        data = self.original.folder / "data"
        shutil.move(self.original.folder / "base", self.folder / "data")
        (self.folder / "data" / "recovery.signal").touch()
        with (self.folder / "data" / "postgresql.auto.conf").open("a") as settings:
            settings.write(f"restore_command = 'cp {data}/pg_wal/%f %p'\n")
            settings.write("recovery_target_name = 'back'\nrecovery_target_action = 'promote'\n")

    def answers(self):
        return super().answers() and self.sql("SELECT pg_is_in_recovery()") == [(False,)]


def test_a_recovery_to_a_point_in_time_is_a_restore_and_pauses_once(start):
    with servers.Postgres() as original:
        with start(ORDERS, databaseUrl=original.url()) as odf:
            original.run("pg_basebackup", "-d", original.url(), "-D", "base", "-c", "fast", "-N")
            odf.submit("orders", [{}])
            original.sql("SELECT pg_create_restore_point('back')")
            odf.run_until_idle()
        with Recovered(original) as recovered:
            with start(ORDERS, databaseUrl=recovered.url()) as odf:
                assert "earlier point in time" in odf.status().processes["orders"].reason
                odf.resume()
            with start(ORDERS, databaseUrl=recovered.url()) as odf:
                assert states(odf) == {"orders": "running"}


def test_the_commands(tmp_path):
    (tmp_path / "usecase.properties").write_text("code=restoring\n")
    (tmp_path / "rows.json").write_text("[{}, {}]")
    (tmp_path / "__init__.py").write_text(
        "from odf.core import *\nclass Pay(BotTask):\n    repeatable = False\n    def run(self): ...\n"
        "@hookimpl\ndef odf_processes(): return [Process('p', [Pay])]\n"
    )

    def odf(*arguments, file="b.db"):
        options = ["-u", str(tmp_path), "-D", f"databaseUrl=sqlite:///{tmp_path / file}"]
        result = CliRunner().invoke(main, [*options, *map(str, arguments)])
        assert result.exit_code == 0, result.output
        return result.stdout

    odf("submit", "p", tmp_path / "rows.json", file="a.db")
    odf("backup", tmp_path / "b.db", file="a.db")
    assert "p is paused: the database was restored from a backup of 20" in odf("status")
    assert odf("steps-to-check").splitlines()[1].split() == ["p/Pay", "not", "repeatable", "2", "0"]
    assert json.loads(odf("steps-to-check", "--json"))[0]["at"] == 2
    odf("resume")
    odf("run")
    assert "No record can come to" in odf("steps-to-check")
