"""The base of what the operations API returns."""

from pydantic import BaseModel, ConfigDict


class View(BaseModel):
    """A frozen model whose validator is built at its first use, so that a command pays only for those that it needs."""

    model_config = ConfigDict(frozen=True, defer_build=True)
