import base64
import html
import json
import logging
import random
import string
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, quote_plus

import pytest
from click.testing import CliRunner
from loguru import logger
from pydantic import BaseModel, SecretStr
from shop import Customer

from odf.app import Odf
from odf.cli import main
from odf.core import BotTask, Clock, Logger, MultipleResults, Process, TaskError, TaskInput, UsageError, hookimpl
from odf.engine import Engine
from odf.recovery import Escalate
from odf.secrets import Secret, Secrets
from odf.transaction import Files, Repository

PASSWORD = "Zq7xK p@ss/'\"\\wörd+&Vm4tR"
TRACES = ("Zq7xK", "Vm4tR")
Password = Annotated[str, Secret("portal_password")]
TABLES = ("txn", "record", "token", "history", "error", "manual", "effect", "cell", "file")


def basic(user, password):
    return base64.b64encode(f"{user}:{password}".encode()).decode()


class Vault:
    def __init__(self, **secrets):
        self.secrets, self.asked = secrets, 0

    @hookimpl
    def odf_secret(self, name):
        self.asked += 1
        return self.secrets.get(name)


class Leak(BotTask):
    def __init__(self, password: Password, log: Logger):
        self.password, self.log = password, log

    def run(self):
        self.log.info("Signing in with {password}", password=self.password)
        try:
            raise ConnectionError(f"https://bot:{quote(self.password, safe='')}@portal.test refused", self.password)
        except ConnectionError as cause:
            self.log.exception("It failed")
            raise TaskError("LOGIN", f"{self.password} is wrong", header=basic("bot", self.password)) from cause


class Nothing(BotTask):
    def run(self):
        pass


@pytest.fixture
def password(monkeypatch):
    monkeypatch.setenv("ODF_SECRET_PORTAL_PASSWORD", PASSWORD)


@pytest.fixture
def log():
    lines = []
    sink = logger.add(lines.append, serialize=True, diagnose=True, backtrace=True)
    yield lines
    logger.remove(sink)


def stored(odf):
    with odf.get(Engine).database.read() as link:
        return str([link.all(f"SELECT * FROM {{{table}}}") for table in TABLES])


def assert_clean(*texts):
    for text in texts:
        assert "***" in text
        assert not [trace for trace in (*TRACES, basic("bot", PASSWORD)[8:16]) if trace in text]


def run(odf, row=None):
    odf.submit("p", [row or {}])
    odf.run_until_idle()
    return odf


def test_the_environment_wins_over_the_folder_and_the_folder_over_a_vault(start, tmp_path, monkeypatch):
    (tmp_path / "secrets").mkdir()
    for name in ("a", "b"):
        (tmp_path / "secrets" / name).write_bytes(b"\xef\xbb\xbffrom the folder \r\n")
    monkeypatch.setenv("ODF_SECRET_A", "from the environment")
    vault = Vault(a="no", b="no", c="from the vault")
    secrets = start(Process("p", [Nothing]), secretsDir=tmp_path / "secrets", plugins=[vault]).get(Secrets)
    found = [secrets.get(name, None) for name in "abcd"]
    assert found == ["from the environment", "from the folder ", "from the vault", None]


def test_a_changed_secret_needs_no_restart_and_the_old_one_stays_masked(start, clock):
    vault = Vault(key="first-value")
    secrets = start(Process("p", [Nothing]), plugins=[vault]).get(Secrets)
    secrets.get("key")
    vault.secrets["key"] = "second-value"
    assert (secrets.get("key"), vault.asked) == ("first-value", 1)
    clock.advance(60)
    assert secrets.get("key") == "second-value"
    assert secrets.mask("first-value, second-value") == "***, ***"


def test_a_missing_secret_fails_the_step_and_says_where_to_put_it(start):
    [error] = run(start(Process("p", [Leak]), errorHandlingModule="persisting")).errors()
    assert error.code == "SECRET_MISSING"
    assert "set ODF_SECRET_PORTAL_PASSWORD" in error.message


def test_an_optional_secret_may_be_missing(start):
    class Optional(BotTask):
        def __init__(self, token: Annotated[str | None, Secret("token")]):
            self.token = token

        def run(self):
            return {"token": self.token}

    assert run(start(Process("p", [Optional]))).records()[0].variables == {"token": None}


@pytest.mark.parametrize("name", ["../usecase.properties", "/etc/hostname", "a/../../b", ""])
def test_a_name_cannot_leave_the_folder(start, tmp_path, name):
    with pytest.raises(UsageError, match="a secret's name is made of"):
        start(Process("p", [Nothing]), secretsDir=tmp_path).get(Secrets).get(name)


@pytest.mark.parametrize("module", ["fail-fast", "persisting", "multi-process"])
@pytest.mark.parametrize("recovery", [None, [Escalate()]])
def test_a_secret_is_absent_from_logs_database_and_events(start, log, module, recovery):
    class Listener:
        @hookimpl
        def odf_event(self, event):
            events.append(repr(event))

    events, plugins = [], [Vault(portal_password=PASSWORD), Listener()]
    odf = start(Process("p", [Leak], recovery=recovery), errorHandlingModule=module, plugins=plugins)
    try:
        run(odf)
    except Exception as stopped:
        assert_clean(str(stopped))
    [error] = odf.errors()
    assert error.message == "*** is wrong"
    assert "https://bot:***@portal.test" in error.trace
    assert_clean("".join(log), stored(odf), "".join(events), odf.show(error.id).model_dump_json())


SHOP = f"""
from typing import Annotated
from loguru import logger
from odf.core import BotTask, Logger, Process, TaskInput, hookimpl
from odf.secrets import Secret

class SignIn(BotTask):
    timeout = TIMEOUT

    def __init__(self, password: Annotated[str, Secret("portal_password")], row: TaskInput, log: Logger):
        self.password, self.row, self.log = password, row, log

    def run(self):
        self.log.warning("Trying {{}}", self.password)
        logger.warning("And again {{}}", self.password)
        if self.row["do"] == "return":
            return {{"password": self.password}}
        raise ValueError(f"refused: {{self.password!r}}")

@hookimpl
def odf_processes():
    return [Process("p", [SignIn])]

@hookimpl
def odf_secret(name):
    return {PASSWORD!r}
"""


def shop(tmp_path, timeout=None):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text(SHOP.replace("TIMEOUT", repr(timeout)), "utf-8")
    (tmp_path / "shop/usecase.properties").write_text("errorHandlingModule=persisting\n")
    return tmp_path / "shop"


def test_a_secret_that_only_a_timed_tasks_child_was_handed_is_kept_out_too(start, tmp_path, log, capfd):
    odf = start(shop(tmp_path, timeout=120), clock=Clock())
    odf.submit("p", [{"do": "raise"}, {"do": "return"}])
    odf.run_until_idle()
    assert [error.code for error in odf.errors()] == ["ValueError", "SECRET_IN_OUTPUT"]
    assert_clean(stored(odf), "".join([*log, *capfd.readouterr()]))


def test_commands_mask_a_secret_that_came_in_with_a_row(start, tmp_path, database, password):
    folder = shop(tmp_path)
    [record] = start(folder).submit("p", [{"do": "raise", "note": f"use {PASSWORD}"}], reference="note")
    defines = [f"-D{key}={value}" for key, value in database.items()]
    commands = ["run", "export -", "export - --errors", f"show {record}", f"show {record} --json", "records --json"]
    for command in [*commands, "errors --json"]:
        assert_clean(CliRunner().invoke(main, ["-u", str(folder), *defines, *command.split()]).output)


@pytest.mark.parametrize(
    "output",
    [
        lambda secret: {"login": secret},
        lambda secret: {"login": [{"url": f"https://portal.test/?key={quote_plus(secret)}"}]},
        lambda secret: {"login": f"Basic {basic('robot', secret)}"},
        lambda secret: {"logins": {secret: 1}},
        lambda secret: MultipleResults([{"login": secret}]),
    ],
)
def test_a_step_that_returns_a_secret_fails_and_nothing_of_it_is_stored(start, password, output):
    class Return(Leak):
        def run(self):
            return output(self.password)

    odf = run(start(Process("p", [Return, Nothing]), errorHandlingModule="persisting"))
    assert [(error.code, error.step) for error in odf.errors()] == [("SECRET_IN_OUTPUT", "Return")]
    assert odf.records()[0].variables == {}
    assert not any(trace in stored(odf) for trace in TRACES)


@pytest.mark.parametrize(
    ("text", "refused"), [("summer", True), ("The summer sale", False), ("Summertime", False), ("x", False)]
)
@pytest.mark.parametrize("fans_out", [False, True])
def test_a_secret_that_is_a_mere_word_does_not_block_honest_text(start, monkeypatch, text, refused, fans_out):
    class Return(Leak):
        def run(self):
            return MultipleResults([{"summer": text}]) if fans_out else {"summer": text}

    monkeypatch.setenv("ODF_SECRET_PORTAL_PASSWORD", "summer")
    assert bool(run(start(Process("p", [Return]), errorHandlingModule="persisting")).errors()) == refused


def test_a_secret_is_not_stored_in_an_entity(start, password):
    class Keep(BotTask):
        def __init__(self, password: Password, customers: Repository[Customer]):
            self.password, self.customers = password, customers

        def run(self):
            self.customers.create(Customer(name=self.password))

    odf = run(start(Process("p", [Keep]), errorHandlingModule="persisting"))
    assert [error.code for error in odf.errors()] == ["SECRET_IN_OUTPUT"]
    assert odf.repository(Customer).find() == []


def test_a_step_is_given_its_data_unmasked(start, password):
    class Compare(BotTask):
        def __init__(self, password: Password, row: TaskInput):
            self.password, self.row = password, row

        def run(self):
            return {**self.row, "same": self.row["typed"] == self.password}

    odf = run(start(Process("p", [Compare, Compare])), {"typed": PASSWORD})
    assert odf.records()[0].variables == {"typed": "***", "same": True}


def test_secret_settings_are_masked(start):
    class Portal(BaseModel):
        portal_key: SecretStr

    class Use(BotTask):
        def __init__(self, portal: Portal):
            raise ValueError(portal.portal_key.get_secret_value())

        run = Nothing.run

    assert_clean(stored(run(start(Process("p", [Use]), portalKey=PASSWORD, errorHandlingModule="persisting"))))


@pytest.mark.parametrize("url", ["postgresql://bot:{}@db.test/odf", "postgresql://db.test/odf?password={}&user=bot"])
def test_the_databases_password_is_masked(tmp_path, url):
    class Spy:
        @hookimpl
        def odf_setup(self, engine):
            masked.append(engine.mask(f"{PASSWORD} in {url}"))

    masked, url = [], url.format(quote(PASSWORD, safe=""))
    Odf.check(shop(tmp_path), databaseUrl=url, plugins=[Spy()])
    assert_clean(*masked)


def test_every_spelling_of_any_secret_is_masked(start):
    secrets, chance = start(Process("p", [Nothing])).get(Secrets), random.Random(11)
    spellings = [
        str, quote, quote_plus, html.escape, lambda text: quote(quote(text, safe="")),
        lambda text: repr(text)[1:-1], lambda text: ascii(text)[1:-1], lambda text: repr(text.encode())[2:-1],
        lambda text: json.dumps(text)[1:-1], lambda text: repr(repr(text))[2:-2].strip("\\'\""),
        lambda text: repr(json.dumps(text))[2:-2], lambda text: json.dumps(repr(text)[1:-1])[1:-1],
    ]  # fmt: skip
    for _ in range(40):
        secret = secrets.protect("S" + "".join(chance.choices(string.punctuation + "abc123 \t\néя😀", k=12)) + "E")
        assert {secrets.mask(f"<{spell(secret)}>") for spell in spellings} == {"<***>"}, secret
        for user in ("a", "ab", "abc"):
            assert len(secrets.mask(basic(user, secret))) <= len(f"{user}:") * 4 // 3 + 1 + len("***")


def test_a_secret_inside_another_and_the_lines_of_a_key_are_masked(start):
    secrets = start(Process("p", [Nothing])).get(Secrets)
    for secret in ("token", "token-and-more", "42", "first line of the key\nsecond line of the key"):
        secrets.protect(secret)
    assert secrets.mask("token-and-more; pin 42 of 1420; | second line of the key") == "***; pin *** of 1420; | ***"


def test_nothing_is_written_beside_the_database_either(start, database, password):
    odf = run(start(Process("p", [Leak]), errorHandlingModule="persisting"))
    assert odf.errors()
    files = [path.read_bytes() for path in Path(database["dataDir"]).rglob("*") if path.is_file()]
    assert not any(trace.encode() in content for content in files for trace in TRACES)


def test_a_secret_is_masked_in_pythons_own_logging(start, caplog):
    class Library(BotTask):
        def __init__(self, secrets: Secrets):
            self.secret = "tiger-lily-42"
            secrets.protect(self.secret)

        def run(self):
            try:
                raise OSError(f"refused {self.secret}")
            except OSError:
                logging.getLogger("library").exception("retrying /login?key=%s", self.secret)

    before = logging.getLogRecordFactory()
    odf = start(Process("p", [Library]))
    odf.submit("p", [{}])
    odf.run_until_idle()
    odf.close()
    assert "retrying /login?key=***" in caplog.text and "OSError: refused ***" in caplog.text
    assert "tiger-lily-42" not in caplog.text
    assert logging.getLogRecordFactory() is before


def test_a_secret_is_masked_in_an_attached_page_its_name_and_the_name_of_a_detail(start, password, tmp_path):
    class SavePage(BotTask):
        def __init__(self, password: Password, files: Files):
            self.password, self.files = password, files

        def run(self):
            (page := tmp_path / "page.html").write_text(f'<input value="{html.escape(self.password)}">', "utf-8")
            self.files.attach(f"{self.password}.html", page)
            raise TaskError("REFUSED", "no", **{self.password: "expired"})

    odf = start(Process("p", [SavePage]), errorHandlingModule="persisting")
    odf.submit("p", [{}])
    odf.run_until_idle()
    [error] = odf.errors()
    [file] = odf.show(error.id).files
    assert (error.details, file.name, odf.file(file.id)[1]) == ({"***": "expired"}, "***.html", b'<input value="***">')
