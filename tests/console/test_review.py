"""What is typed into a task's form is what is stored, or else the form says why not."""

import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, Literal
from zoneinfo import ZoneInfo

import pytest
from bpmn_models import Rig, element, flows, process, properties
from console_site import text
from pydantic import AwareDatetime, BaseModel, Field, NaiveDatetime, create_model, field_validator

from odf.core import ManualTask, Process

BERLIN, TOKYO = ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")


class Line(BaseModel):
    sku: str = Field(alias="SKU")
    price: Decimal = Field(Decimal(0), ge=0)


class Address(BaseModel):
    city: str
    zip: str = ""


class Tree(BaseModel):
    name: str = ""
    children: list["Tree"] = []
    parent: "Tree | None" = None


class Everything(BaseModel):
    name: str = "default"
    count: int = 1
    amount: Decimal | None = None
    ratio: float = 0.5
    day: date | None = None
    at: datetime | None = None
    urgent: bool = False
    kinds: list[Literal["a", "b"]] = ["a"]
    numbers: list[int] = []
    address: Address | None = None
    lines: list[Line] = []
    extra: dict[str, Any] = {}
    anything: Any = None
    pair: tuple[int, str] | None = None
    tree: Tree | None = None


HELD = {
    "name": " two\r\nlines ", "count": 7, "amount": Decimal("1.50"), "ratio": 0.1, "day": date(2030, 1, 2),
    "at": datetime(2030, 10, 27, 2, 30, 1, 5, BERLIN), "urgent": True, "kinds": ["b", "a"], "numbers": [2, 1],
    "address": {"city": "Bonn", "zip": "", "floor": 3}, "lines": [{"SKU": "A ", "price": Decimal("2.0"), "page": 1}],
    "extra": {"when": date(2030, 1, 1)}, "anything": 12, "pair": [1, "x"],
    "tree": {"name": "t", "children": [], "parent": None},
}  # fmt: skip


class Desk:
    """One open task, and a clerk in Tokyo."""

    def __init__(self, site, held):
        self.odf, self.client = site.odf, site.user("clerk", "Team")
        self.client.cookies["zone"] = "Asia/Tokyo"
        self.open(held)

    def open(self, held):
        [self.record] = self.odf.submit("p", [held])
        self.odf.run_until_idle()
        self.address = f"/tasks/{self.odf.show(self.record).tasks[0].id}"

    def send(self, **typed):
        self.response = self.client.send_form(self.address, {f"field.{name}": one for name, one in typed.items()})
        return self.response.status_code

    def problem(self, name):
        return text(self.response, f"//*[@id='field.{name}.about']/descendant-or-self::*[@class='problem']")

    @property
    def variables(self):
        return {name: one for name, one in self.odf.record(self.record).variables.items() if name[0] != "_"}


@pytest.fixture
def desk(serve, start):
    return lambda form, held={}: Desk(serve(start(Process("p", [ManualTask("Review", form, teams=["TEAM"])]))), held)


@pytest.mark.parametrize("required", [False, True])
def test_untouched_fields_leave_the_record_as_it_is(desk, required):
    fields = {name: (one.annotation, ...) for name, one in Everything.model_fields.items() if name != "urgent"}
    one = desk(create_model("Required", **fields) if required else Everything, HELD)
    assert (one.send(), one.variables) == (200, HELD)
    assert one.variables["at"].tzinfo == BERLIN


def test_a_default_factory_is_shown_and_what_was_shown_is_stored(desk):
    class Stamped(BaseModel):
        ticket: int = Field(default_factory=iter(range(100, 999)).__next__)

    one = desk(Stamped)
    action, typed = one.client.form(one.address)
    one.client.post(action, data=typed)
    assert [str(one.variables["ticket"])] == typed["field.ticket"]


def test_times_with_and_without_a_zone_can_be_sent(desk):
    noon = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))

    class Times(BaseModel):
        naive: NaiveDatetime
        aware: AwareDatetime
        preset: datetime = noon
        moved: datetime | None = None
        plain: datetime | None = None

    one = desk(Times, {"moved": datetime(2030, 1, 1, tzinfo=BERLIN), "plain": datetime(2030, 1, 1)})
    assert one.client.form(one.address)[1]["field.preset"] == ["2030-01-01 19:00"]
    assert one.send(**dict.fromkeys(("naive", "aware", "moved", "plain"), "2030-02-01 08:00")) == 200
    local, there = datetime(2030, 2, 1, 8), datetime(2030, 2, 1, 8, tzinfo=TOKYO)
    assert one.variables == {"naive": local, "aware": there, "preset": noon, "moved": there, "plain": local}
    assert (one.variables["moved"].tzinfo, there.astimezone(UTC).hour) == (BERLIN, 23)


def test_a_time_stays_as_it_is_when_the_browser_tells_of_another_zone_after_the_page_was_made(desk):
    one = desk(Everything, HELD)
    action, typed = one.client.form(one.address)
    one.client.cookies["zone"] = "America/Lima"
    assert (one.client.post(action, data=typed).status_code, one.variables) == (200, HELD)


def test_every_mistake_is_told_at_once_at_its_field_with_the_form_that_is_wanted(desk):
    one = desk(Everything, HELD)
    wrong = {
        "day": ("02/31/2027", "year-month-day"), "at": ("2030-02-01", "and a time"), "amount": ("12,50", "1250.50"),
        "count": ("", "can't be empty"), "numbers": ("1\r\ntwo", "Item 2: give a whole number"),
        "lines.0.price": ("-1", "greater than or equal to 0"), "lines.0.sku": ("", "required"),
        "address.city": ("", "required"), "extra": ("null", "valid dictionary"), "pair": ('["x", "y"]', "Item 1"),
        "anything": ("{", "not valid JSON"), "ratio": ("nan", "1250.50"),
    }  # fmt: skip
    assert one.send(**{"address.zip": "1"}, **{name: typed for name, (typed, _) in wrong.items()}) == 422
    assert {name: one.problem(name) for name, (_, hint) in wrong.items() if hint not in one.problem(name)} == {}
    assert 'value="02/31/2027"' in one.response.text and one.odf.count_tasks() == 1


def test_a_field_that_is_emptied_is_empty(desk):
    one = desk(Everything, HELD)
    assert one.send(**dict.fromkeys(("name", "amount", "day", "numbers", "address.city"), ""), kinds=[]) == 200
    assert one.variables == HELD | {
        "name": "",
        "amount": None,
        "day": None,
        "numbers": [],
        "address": None,
        "kinds": [],
    }


def test_a_validators_type_error_is_a_message_at_its_field(desk):
    class Faulty(BaseModel):
        code: str

        @field_validator("code")
        @classmethod
        def check(cls, code):
            return code + 1

    one = desk(Faulty)
    assert (one.send(code="x"), "TypeError" in one.problem("code")) == (422, True)


def test_a_problem_stays_with_its_row_when_one_above_is_removed_and_a_long_table_is_sent(desk):
    one = desk(Everything, {"lines": [{"SKU": str(n), "page": n} for n in range(200)]})
    changes = {"remove.lines.0": "on", "field.lines.199.price": "-1", "field.lines.new.sku": "added"}
    one.response = one.client.send_form(one.address, changes)
    assert "greater" in one.problem("lines.199.price")
    one.client.send_form(one.address, changes | {"field.lines.199.price": "3"})
    first, *_, last, added = one.variables["lines"]
    assert (first["page"], last, added) == (1, {"SKU": "199", "page": 199, "price": 3}, {"SKU": "added", "price": 0})


def test_at_random_a_form_is_taken_or_explained_whatever_the_record_holds_and_whatever_is_typed(desk):
    chance, one = random.Random(1), desk(Everything)
    held = [
        None,
        "",
        "x",
        "0001-01-01T00:00+23:00",
        0,
        True,
        1.5,
        [],
        [None],
        [{}],
        [[1]],
        {},
        {"city": []},
        {"children": 1},
    ]
    typed = ["", " ", "null", "1e999", "9" * 5000, "[", "{}", "0001-01-01 00:00", "\0", "new9", "<b>", "²", "true"]
    for _ in range(25):
        one.open({name: chance.choice(held) for name in chance.sample(list(HELD), 8)})
        action, form = one.client.form(one.address)
        form |= {name: chance.choice(typed) for name in chance.sample(sorted(form), 4) if name != "csrf"}
        response = one.client.post(action, data=form)
        assert response.status_code == 200 or (response.status_code == 422 and text(response, "//*[@class='problem']"))


def test_a_secret_in_the_record_is_not_replaced_by_its_mask(desk, monkeypatch):
    from odf.secrets import Secrets

    class Login(BaseModel):
        note: str

    monkeypatch.setenv("ODF_SECRET_BANK", "hunter2hunter2")
    one = desk(Login, {"note": "use hunter2hunter2"})
    one.odf.get(Secrets).get("bank")
    assert "hunter2" not in one.client.get(one.address).text
    assert (one.send(note="do use ***"), "stands for a secret" in one.problem("note")) == (422, True)
    one.send()
    assert one.odf.records(where={"note": "use hunter2hunter2"})


def test_a_bpmn_task_that_is_sent_empty_or_refused_by_its_script_is_asked_again(serve, start, clock, tmp_path):
    check = "if (formData.amount > 5) throw new BpmnError('TOO_MUCH', 'At most 5.'); context.amount = formData.amount"
    ask = element("userTask", "ask", properties(ServerScript=check, ResponsibleTeams="Team"))
    rig = Rig(tmp_path / "usecase", start, clock).load(process(flows("start ask end"), ask))
    one = Desk(serve(rig.odf), {})
    assert (one.send(), "gave no values" in text(one.response)) == (422, True)
    sent = one.client.send_form(one.address, {"name": ["amount", "code"], "value": ["9", '"7"']})
    assert "has yet to take this answer" in text(sent) and "Answered" not in text(sent)
    rig.work()
    page = one.client.page(one.address)
    assert "refused the answer by clerk: At most 5." in page.get_element_by_id("verdict").text_content()
    [again] = page.xpath("//*[@id='verdict']//a/@href")
    assert "At most 5." in text(one.client.get(again)) and one.client.form(again)[1]["value"] == ["9", '"7"']
    one.client.send_form(again, {"name": "amount", "value": "5"})
    rig.work()
    assert (one.variables["amount"], "Completed by clerk" in text(one.client.get(again))) == (5, True)


def test_an_escalation_says_what_each_decision_does_and_refuses_null_for_other_fields(site):
    site.fail(1, "payouts", quantity=0)
    address, client = f"/tasks/{site.odf.tasks()[0].id}", site.user()
    said = text(client.get(address), "//form[@data-answer]")
    assert "Abort the transaction" in said and "ends the whole transaction" in said and "Cancel" not in said
    response = client.send_form(address, {"field.set": "null"})
    assert response.status_code == 422
    assert len(response.text.split('class="problem"')) == 3  # the missing decision too
