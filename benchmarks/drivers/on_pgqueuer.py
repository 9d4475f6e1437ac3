"""PgQueuer on asyncpg and uvloop, with logged tables.

It has no chains and keeps no results, so each job queues the next with its value, and the fifth stores it in a row.
"""

import argparse
import asyncio
import json
import time
from datetime import timedelta

import asyncpg
import uvloop
from pgqueuer import AsyncpgPoolDriver, Queries, QueueManager

STEPS = 5


async def records_per_second(url, records):
    async with asyncpg.create_pool(url, min_size=2, max_size=9) as pool:
        queries = Queries(AsyncpgPoolDriver(pool))
        await queries.install()
        await pool.execute("CREATE TABLE outcome (record integer PRIMARY KEY, value integer)")
        manager, all_stored, stored = QueueManager(queries), asyncio.Event(), set()

        @manager.entrypoint("add")
        async def add(job):
            record, value = json.loads(job.payload)
            if value + 1 < STEPS:
                await queries.enqueue("add", json.dumps([record, value + 1]).encode())
                return
            await pool.execute("INSERT INTO outcome VALUES ($1, $2)", record, value + 1)
            stored.add(record)
            if len(stored) == records:
                all_stored.set()

        working = asyncio.create_task(manager.run(batch_size=64, dequeue_timeout=timedelta(seconds=0.05)))
        await asyncio.sleep(0.3)  # its start is not timed
        began = time.perf_counter()
        await queries.enqueue(["add"] * records, [json.dumps([n, 0]).encode() for n in range(records)], [0] * records)
        await all_stored.wait()
        seconds = time.perf_counter() - began
        manager.shutdown.set()
        await working
        assert await pool.fetchval("SELECT count(*) FROM outcome WHERE value = $1", STEPS) == records
        return records / seconds


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--workload", choices=["plain"], default="plain")
    cli.add_argument("--records", type=int, required=True)
    cli.add_argument("--database", required=True)
    args = cli.parse_args()
    print(json.dumps({"value": uvloop.run(records_per_second(args.database, args.records))}))
