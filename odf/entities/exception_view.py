"""`ds_uc_<code>_exception_v<version>`: every stored error, for those who read the database with SQL."""

import re

from odf.core import UseCase
from odf.engine import Engine
from odf.store import Link
from odf.store.ids import Ids

_HEX = {"sqlite": "printf('%08x', {})", "postgresql": "lpad(to_hex({}), 8, '0')"}
_TIME = {"sqlite": "strftime('%Y-%m-%d %H:%M:%f', {}, 'unixepoch')", "postgresql": "to_timestamp({})"}
_LOW = 2**32


def ensure_view(engine: Engine) -> None:
    with engine.database.read() as link:
        if engine.database.has_table(link, _name(engine)):
            return
    with engine.database.write() as link:
        replace_view(engine, link)


def replace_view(engine: Engine, link: Link) -> None:
    dialect, ids = link.database.name, Ids(link.value("SELECT salt FROM {meta}"))
    link.lock_name("schema")
    link.run(f"DROP VIEW IF EXISTS {_name(engine)}")
    link.run(f"""
        CREATE VIEW {_name(engine)} AS SELECT
            {_public(dialect, ids, "id")} AS uuid, {_public(dialect, ids, "txn_id")} AS transaction_uuid,
            process, step, task, type, code, message, trace, input, attempts, {_TIME[dialect].format("time")} AS time,
            cause AS error_group, resolution, resolved_by
        FROM {{error}}""")


def _name(engine: Engine) -> str:
    version = re.sub(r"[^a-z0-9]+", "_", engine.container.get(UseCase).version.lower())
    return f"ds_uc_{engine.database.code}_exception_v{version}"[:63]


def _public(dialect: str, ids: Ids, column: str) -> str:
    """`Ids.public` in SQL. The factor is taken below zero, where the product fits in 64 bits."""
    zero = ids.public(0)
    start, high = int(zero[:8], 16), int(zero[9:13], 16)
    factor = (int(ids.public(1)[:8], 16) - start) % _LOW - _LOW
    head = _HEX[dialect].format(f"(({column} & {_LOW - 1}) * ({factor}) + {start}) & {_LOW - 1}")
    middle = _HEX[dialect].format(f"(({column} >> 32) | {high}) - (({column} >> 32) & {high})")
    return f"{head} || '-' || substr({middle}, 5) || '{zero[13:]}'"
