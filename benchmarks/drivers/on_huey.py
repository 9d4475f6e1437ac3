"""Huey on SQLite with fsync on: a pipeline a record, and one consumer thread that polls every millisecond."""

import logging
import threading

from huey import SqliteHuey, signals
from workload import STEPS, folder, measure, work

logging.disable()
huey = SqliteHuey(filename=f"{folder}/huey.db", fsync=True)
step = huey.task()(work)
ended = threading.Semaphore(0)


@huey.signal(signals.SIGNAL_COMPLETE, signals.SIGNAL_ERROR)
def note_end(signal, task, error=None):
    if error or task.on_complete is None:
        ended.release()


def run(records):
    for record in records:
        pipeline = step.s(record, 1, 0)
        for number in range(2, STEPS + 1):
            pipeline.then(step, record, number)
        huey.enqueue(pipeline)
    for _ in records:
        ended.acquire()


consumer = huey.create_consumer(workers=1, periodic=False, initial_delay=0.001, max_delay=0.001, backoff=1)
consumer.start()
measure(run, lambda: sum(huey.serializer.deserialize(stored) == STEPS for stored in huey.all_results().values()))
consumer.stop(graceful=True)
