"""Use cases that `plugins=` joins share their settings, so they must agree, and each keeps its own paths."""

import re

import pytest

from odf.core import ErrorHandlingLogic

PRICING = """
from decimal import Decimal
from pathlib import Path
from pydantic import BaseModel

class Erp(BaseModel):
    timeout: int = 30

class Pricing(BaseModel):
    unit_price: Decimal = Decimal(5)
    rates: Path = Path("rates.csv")
    erp: Erp = Erp()

class Work(BotTask):
    def __init__(self, pricing: Pricing):
        self.pricing = pricing

    def run(self):
        return {"price": str(self.pricing.unit_price), "rates": str(self.pricing.rates)}
"""
BINDING = """
from odf.transaction import PersistingErrorHandlingModule

def odf_modules():
    return [PersistingErrorHandlingModule]
"""
CALLING = """
from odf_http import Http

class Work(BotTask):
    def __init__(self, http: Http): ...
    def run(self): ...
"""


@pytest.fixture
def site(usecase):
    def site(travel, sales, own="", travel_code=PRICING, sales_code=PRICING):
        usecase(travel, travel_code, name="travel")
        usecase(sales, sales_code, name="sales")
        return usecase(f"plugins=../travel, ../sales\n{own}", name="office")

    return site


def results(odf, variable):
    for name in ("travel", "sales"):
        odf.submit(name, [{}])
    odf.run_until_idle()
    return [odf.records(name)[0].variables[variable] for name in ("travel", "sales")]


@pytest.mark.parametrize(
    ("one", "other", "key"),
    [
        ("unitPrice=12", "unit_price=99", "unit_?price"),
        ("unitPrice=12", "", "unitprice"),
        ("unitPrice=12", "unitPrice=", "unitprice"),
        ("erp.timeout=5", "", "erp.timeout"),
        ("rates=euro.csv", "rates=euro.csv", "rates"),
        ("errorHandlingModule=persisting", "errorHandlingModule=multi-process", "errorhandlingmodule"),
        ("errorHandlingModule=persisting", "", "errorhandlingmodule"),
        ("retention=30d", "", "retention"),
        ("concurrency=8", "", "concurrency"),
        ("alertMail=a@example.com\nmailFrom=b@example.com\nmailOutbox=out", "", "alertmail"),
        ("reportMail=a@example.com\nmailFrom=b@example.com\nmailOutbox=out", "", "reportmail"),
        ("host=a\nurl=${host}", "host=b", "host"),
        ("databaseUrl=sqlite:///s3cret.db", "databaseUrl=sqlite:///other.db", "databaseurl"),
    ],
)
@pytest.mark.parametrize("swapped", [False, True])
def test_a_disagreement_is_refused_by_name(site, refused, one, other, key, swapped):
    message = refused(site(*(other, one) if swapped else (one, other))).lower()
    assert "'travel'" in message and "'sales'" in message and "office" in message
    assert re.search(f"disagree on '{key}'", message) and "s3cret" not in message


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("unitPrice=12", "UNIT_PRICE=12.0"),
        ("unitPrice=5", ""),
        ("concurrency=1\nerrorHandlingModule=fail-fast", "errorHandlingModule="),
        ("errorHandlingModule=persisting", "errorHandlingModule=PersistingErrorHandlingModule"),
        ("rates=../rates.csv", "rates=../rates.csv"),
        ("code=a\nname=A\nversion=1\ndataDir=a", "code=b\nname=B\nversion=2\ndataDir=b"),
        ("httpTimeout=5\nunread=1", ""),
    ],
)
def test_what_means_the_same_or_concerns_one_alone_is_no_disagreement(start, site, one, other):
    assert start(site(one, other)).processes() == ["travel", "sales", "office"]


def test_the_site_decides_by_its_file_or_an_override(start, site):
    folder = site("unitPrice=12\nerrorHandlingModule=persisting", "unitPrice=99", "errorHandlingModule=")
    odf = start(folder, unitPrice=7)
    assert results(odf, "price") == ["7", "7"]
    assert type(odf.get(ErrorHandlingLogic)).__name__ == "FailFastErrorHandling"


def test_an_error_module_that_is_bound_in_code_counts_too(start, site, refused):
    assert "its module PersistingErrorHandlingModule" in refused(site("", "", travel_code=BINDING))
    assert "disagree" in refused(site("", "errorHandlingModule=multi-process", travel_code=BINDING))
    assert start(site("", "errorHandlingModule=persisting", travel_code=BINDING)).processes()


def test_an_extensions_setting_concerns_those_whose_tasks_need_it(site, refused):
    assert "disagree on 'httpTimeout'" in refused(site("httpTimeout=5", "", sales_code=CALLING))


def test_a_use_case_decides_for_those_that_it_includes(start, site, usecase):
    site("unitPrice=12", "unitPrice=99", "unitPrice=7")
    assert results(start(usecase("plugins=../office", name="company")), "price") == ["7", "7"]


def test_a_plugins_default_path_starts_at_its_own_folder(start, site, tmp_path):
    assert results(start(site("", "")), "rates") == [str(tmp_path / name / "rates.csv") for name in ("travel", "sales")]


WATCHING = """
from odf_files import FolderMonitorTask

class Watch(FolderMonitorTask):
    settle = 0

def odf_processes():
    return [Process(__name__.rpartition("_")[2], [Watch])]
"""


def test_each_plugin_watches_its_own_inbox(start, site, tmp_path):
    folder = site("", "", travel_code=WATCHING, sales_code=WATCHING)
    for name in ("travel", "sales"):
        (tmp_path / name / "inbox").mkdir()
        (tmp_path / name / "inbox" / f"{name}.csv").write_text(name)
    odf = start(folder)
    odf.run_until_idle(wait=10)
    assert [odf.records(name)[0].variables["name"] for name in ("travel", "sales")] == ["travel.csv", "sales.csv"]


def test_a_bpmn_process_belongs_to_the_use_case_that_has_its_file(start, site, tmp_path):
    folder = site("", "")
    (tmp_path / "sales" / "models").mkdir()
    (tmp_path / "sales" / "models" / "quote.bpmn").write_text(
        '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="quote" isExecutable="true">'
        '<startEvent id="start"/></process></definitions>'
    )
    assert start(folder).usecase.folder_of("quote") == tmp_path / "sales"
