"""How a `SheetSplitTask` reads one file: as its class says, unless the record has a variable such as `read_footer`."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from odf.core import UsageError
from odf.core.typed import describe_invalid
from odf_files.footer import UsualFooter

_FLAG = re.compile(r"--(encoding|header|sheet|delimiter|footer|decimal|date-format)\b( (?=[\d%]|[.,]( |$)))?")


class _Given(BaseModel):
    model_config = ConfigDict(alias_generator="read_{}".format, coerce_numbers_to_str=True)

    encoding: str | None = None
    header: Literal[False] | int | None = None
    sheet: str | None = None
    delimiter: str | None = None
    footer: int | None = None
    decimal: str | None = None
    date_format: str | None = None


VARIABLES = [f"read_{option}" for option in _Given.model_fields]


def options_of(task: object, variables: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `read_rows`."""
    try:
        given = _Given.model_validate({name: variables[name] for name in VARIABLES if name in variables})
    except ValidationError as error:
        raise UsageError(describe_invalid(error, "variable")) from None
    usual = {option: getattr(task, option) for option in _Given.model_fields}
    if usual["footer"]:
        usual["footer"] = UsualFooter(usual["footer"])
    return usual | given.model_dump(exclude_none=True)


def for_a_retry(message: str) -> str:
    """The message with variables to correct, where it names options of `odf submit`."""
    said = _FLAG.sub(lambda flag: f"read_{flag[1].replace('-', '_')}{'=' if flag[2] else ''}", message)
    said = said.replace("--no-header", "read_header=false")
    return said if said == message else f"{said} (odf retry ID --set NAME=VALUE)"
