from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel, Field
from pydantic_settings import BaseSettings, JsonConfigSettingsSource

from odf.core import UsageError


class Four(BaseModel):
    a: str = "default"
    b: str = "default"
    c: str = "default"
    d: str = "default"
    e: str = "default"


def test_the_strongest_source_wins(start, usecase, monkeypatch):
    usecase("a=plugin\nb=plugin\nc=plugin\nd=plugin", name="base")
    monkeypatch.setenv("ODF_A", "variable")
    monkeypatch.setenv("ODF_B", "variable")
    monkeypatch.setenv("E", "not ours")
    odf = start(usecase("plugins=../base\na=file\nb=file\nc=file"), a="define")
    assert odf.get(Four) == Four(a="define", b="variable", c="file", d="plugin")


@pytest.mark.parametrize("key", ["dataDir", "datadir", "data_dir", "DATA_DIR", "data-dir", "data.dir"])
def test_a_keys_spelling_does_not_matter(start, usecase, key):
    folder = usecase(f"dataDir=first\n{key}=state")
    assert start(folder).usecase.data_dir == folder / "state"


def test_defaults_come_from_the_folder(start, usecase):
    folder = usecase(
        "code=\nversion=\nconcurrency=\ndataDir=\nerrorHandlingModule=\nplugins=\nmodules=", name="My Bakery"
    )
    chosen = start(folder).usecase
    assert (chosen.code, chosen.name, chosen.version, chosen.data_dir) == (
        "my_bakery",
        "my_bakery",
        "1",
        folder / ".odf",
    )


class Server(BaseModel):
    url: str
    cache: Path = Path("cache")


class Shop(BaseModel):
    limit: Decimal
    patience: timedelta = timedelta(0)
    dry_run: bool = False
    teams: list[str] = []
    folders: tuple[Path, ...] = ()
    rates: dict[str, int] = {}
    retries: int = 3
    sender: str = Field("", alias="from")
    inbox: Path = Path("inbox")
    erp: Server | None = None
    crm: Server | None = None


def test_a_model_gets_typed_values(start, usecase):
    folder = usecase("""
        limit=12.50
        patience=PT5M
        dryRun=yes
        teams=Sales, Legal,
        folders=a,b
        rates={"EUR": 1}
        retries=
        from=me
        erp.url=x
    """)
    assert dict(start(folder).get(Shop)) == {
        "limit": Decimal("12.50"), "patience": timedelta(minutes=5), "dry_run": True, "teams": ["Sales", "Legal"],
        "folders": (folder / "a", folder / "b"), "rates": {"EUR": 1}, "retries": 3, "sender": "me",
        "inbox": folder / "inbox", "erp": Server(url="x", cache=folder / "cache"), "crm": None,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the setting 'limit' is missing"),
        ("limit=1\nretries=3 # three", "line 2: 'retries': Input should be a valid integer"),
        ("limit=1\nerp.cache=x", "the setting 'erp.url' is missing"),
        ("limit=1\nrates=EUR", "'rates' must be JSON"),
    ],
)
def test_a_wrong_value_is_named_with_its_place(start, usecase, text, message):
    with pytest.raises(UsageError, match=message):
        start(usecase(text)).get(Shop)


def test_a_base_settings_model_reads_other_variables_only_with_a_prefix(start, usecase, monkeypatch):
    class Bare(BaseSettings):
        path: str = "default"

    class Prefixed(BaseSettings, env_prefix="SHOP_"):
        user: str
        host: str

    monkeypatch.setenv("SHOP_USER", "variable")
    monkeypatch.setenv("SHOP_HOST", "variable")
    odf = start(usecase("host=file"))
    assert (odf.get(Bare).path, odf.get(Prefixed).user, odf.get(Prefixed).host) == ("default", "variable", "file")


def test_a_base_settings_model_reads_the_sources_that_it_declares_after_the_keys(start, usecase, tmp_path):
    (tmp_path / "shop.env").write_text("USER=dotenv\nHOST=dotenv")
    (tmp_path / "shop.json").write_text('{"user": "json", "port": 8}')

    class Shop(BaseSettings, env_file=tmp_path / "shop.env", json_file=tmp_path / "shop.json"):
        user: str
        host: str
        port: int

        @classmethod
        def settings_customise_sources(cls, settings_cls, **usual):
            return (*usual.values(), JsonConfigSettingsSource(settings_cls))

    assert start(usecase("host=file")).get(Shop).model_dump() == {"user": "dotenv", "host": "file", "port": 8}


def test_a_path_starts_where_it_was_written(start, usecase, tmp_path, monkeypatch):
    base = usecase("folders=shared", name="base")
    folder = usecase("plugins=../base\nlimit=1\ninbox=mail")
    monkeypatch.chdir(tmp_path)
    odf = start("bakery", dataDir="here")
    assert (odf.get(Shop).inbox, odf.get(Shop).folders) == (folder / "mail", (base / "shared",))
    assert odf.usecase.data_dir == tmp_path / "here"


SEED = "code=${usecase.code}\nname=${usecase.name}\nversion=${usecase.version}\n"


def test_placeholders_come_from_defines_variables_keys_then_the_package(start, usecase, monkeypatch):
    folder = usecase(SEED + "a=${b}/${usecase.code}\nb=${SOME_HOST}\nc=$${kept}\nd=${dataDir}\nusecase.name=Key")
    (folder / "pyproject.toml").write_text('[project]\nname = "my-bakery"\nversion = "3.1"')
    monkeypatch.setenv("SOME_HOST", "erp")
    odf = start(folder)
    assert (odf.usecase.code, odf.usecase.name, odf.usecase.version) == ("my_bakery", "Key", "3.1")
    assert odf.get(Four) == Four(a="erp/my-bakery", b="erp", c="${kept}", d=str(folder / ".odf"))
    monkeypatch.setenv("USECASE_NAME", "Variable")
    assert start(folder).usecase.name == "Variable"
    assert start(folder, **{"usecase.name": "Define"}).usecase.name == "Define"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SEED, "line 1: 'code' needs ${usecase.code}, which nothing gives"),
        ("unread=${nothing}", "'unread' needs ${nothing}"),
        ("one=${two}\ntwo=${one}", "'two' needs ${one}"),
        ("k0=ha\n" + "".join(f"k{n + 1}={f'${{k{n}}}' * 10}\n" for n in range(20)), "grows past 1,000,000"),
        ("".join(f"k{n}=${{k{n + 1}}}\n" for n in range(2000)), "placeholders deep"),
    ],
    ids=["metadata", "unread", "circle", "huge", "deep"],
)
def test_a_placeholder_that_cannot_be_filled_is_an_error(usecase, refused, text, message):
    assert message in refused(usecase(text))


def test_an_overridden_line_needs_no_placeholder(start, usecase):
    assert start(usecase("name=${nothing}"), name="${as typed}").usecase.name == "${as typed}"


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("errorHandlerModule", "errorHandlingModule"),
        ("errorHandling", "errorHandlingModule"),
        ("concurency", "concurrency"),
        ("databaseUri", "databaseUrl"),
        ("module", "modules"),
        ("cdoe", "code"),
    ],
)
def test_a_near_miss_of_a_framework_key_is_an_error(usecase, refused, key, meant):
    assert f"line 1: unknown key '{key}'; did you mean '{meant}'?" in refused(usecase(f"{key}=x"))


def test_a_near_miss_is_found_in_every_source(usecase, refused, monkeypatch):
    assert "-D dataDri: unknown key" in refused(usecase(), dataDri="x")
    monkeypatch.setenv("ODF_DATABASE_URI", "x")
    assert "ODF_DATABASE_URI: unknown key" in refused(usecase())


OWN = """
    from pydantic import BaseModel

    class Own(BaseModel):
        database_user: str = ""
        outbox: str = ""

    def __init__(self, own: Own): ...
    Work.__init__ = __init__
"""


def test_keys_of_the_use_cases_own_are_no_near_misses(start, usecase, warnings):
    start(usecase("databaseUser=a\nmode=b\nrelease=c\nconversion=d\nversions=1\nversion=${versions}", OWN))
    assert warnings == []


def test_a_near_miss_of_an_own_key_is_pointed_out(start, usecase, warnings):
    start(usecase("outbx=sent", OWN))
    assert "nothing reads the key 'outbx'; did you mean 'outbox'?" in warnings[0]


def test_an_override_that_misses_its_key_is_pointed_out(start, usecase, warnings):
    start(usecase("outbox=sent\noutbox2=spare", OWN), outbx="elsewhere")
    assert [line.strip() for line in warnings] == ["-D outbx: nothing reads the key 'outbx'; did you mean 'outbox'?"]
