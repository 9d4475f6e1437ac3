"""A health check, and metrics for Prometheus. The figures come from the database, so they cover every worker."""

from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from odf.app import Status
from odf_console.visit import Visiting

router = APIRouter(tags=["Monitoring"])


@router.get("/healthz", openapi_extra={"security": []})
def health(visit: Visiting) -> dict[str, str]:
    """200 while the database answers, else 503. It needs no credentials."""
    visit.odf.plugin_state("health")
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
def metrics(visit: Visiting) -> Response:
    """Counts in Prometheus's text format."""
    return Response(generate_latest(_Gauges(visit.odf.status())), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Gauges(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        processes, breakers, queues = status.processes.values(), status.breakers.values(), status.queues.items()
        yield _gauge("open_errors", "Errors that are open", "", [(status.open_errors,)])
        yield _gauge("errors_in_doubt", "Errors that ask whether a step happened", "", [(status.errors_in_doubt,)])
        yield _gauge("open_tasks", "Manual tasks that are open", "", [(status.open_tasks,)])
        yield _gauge("overdue_tasks", "Manual tasks past their due time", "", [(status.overdue_tasks,)])
        yield _gauge("records_at_risk", "Live records that are near their due", "", [(status.at_risk,)])
        yield _gauge("records_late", "Live records that are past their due", "", [(status.late,)])
        yield _gauge("stranded_transactions", "Transactions in a status nobody watches", "", [(status.stranded,)])
        yield _gauge("workers", "Workers that are alive", "", [(len(status.workers),)])
        yield _gauge("transactions", "Transactions by status", "status", list(status.transactions.items()))
        records = [(one.name, *count) for one in processes for count in one.records.items()]
        yield _gauge("records", "Records by process and state", "process state", records)
        running = [(one.name, one.state == "running") for one in processes]
        yield _gauge("process_running", "0 while a process is paused or stopped", "process", running)
        opened = [(one.name, one.state != "CLOSED") for one in breakers]
        yield _gauge("breaker_open", "1 while a circuit breaker is not closed", "breaker", opened)
        yield _gauge("queue_ready", "Steps that are ready", "queue", [(name, one.ready) for name, one in queues])


def _gauge(name: str, meaning: str, labels: str, rows: list[tuple[Any, ...]]) -> Metric:
    gauge = GaugeMetricFamily(f"odf_{name}", meaning, labels=labels.split())
    for *values, amount in rows:
        gauge.add_metric([str(value) for value in values], amount)
    return gauge
