"""Converts the data of format 1 to format 2, a few families at a time.

It spells out both formats and imports nothing from the engine, so that it stays right when the engine changes.
"""

from odf.store.database import Link
from odf.store.format1 import aborts, batch, doubts, pieces
from odf.store.format1.effects import Effects
from odf.store.format1.rows import Family, Source

_CHUNK = 1000
_LAST = f"SELECT max(id) FROM (SELECT id FROM {{txn}} WHERE id > ? ORDER BY id LIMIT {_CHUNK}) chunk"
_PLAIN_SEEDS = "UPDATE {txn} SET seed = CAST(id AS TEXT) WHERE id > ? AND id <= ? AND seed = ''"


def convert(link: Link) -> None:
    source, after = Source(link), 0
    while (last := link.value(_LAST, after)) is not None:
        families = batch.read(source, after, last)
        for family in families:
            _convert(source, family)
        batch.write(link, families)
        link.run(_PLAIN_SEEDS, after, last)
        after = last
    link.run("UPDATE {error} SET in_doubt = 1 WHERE code = ?", doubts.IN_DOUBT)
    link.run("DROP INDEX {record_txn}")
    link.run("CREATE INDEX {record_txn_id} ON {record} (txn_id)")


def _convert(source: Source, family: Family) -> None:
    for txn in family.txns.values():
        pieces.of_txn(family, txn)
    if not family.records:
        return
    for token in family.tokens.values():
        pieces.of_token(token)
    aborts.complete_children(family)
    effects = Effects(source, family)
    effects.add_undos()
    doubts.add(effects)
    effects.add_past()
    aborts.carry_on(source, family)
