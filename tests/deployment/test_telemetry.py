"""Traces as a collector receives them."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import servers
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from odf.core import BotTask, Process, TaskInput, UsageError
from odf.engine import Engine
from odf.recovery import Retry
from odf.transaction import JoinTask, SplitTask


class Flaky(BotTask):
    recovery = (Retry(),)

    def __init__(self, record: TaskInput):
        self.record = record

    def run(self):
        if self.record.attempt == 1:
            raise ConnectionError("login with hunter2 failed")
        return {"span": trace.get_current_span().get_span_context().span_id.to_bytes(8).hex()}


class Plain(BotTask):
    def run(self):
        pass


class Halve(SplitTask):
    def split(self):
        return [{}, {}]


class Join(JoinTask):
    def join(self, children):
        pass


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            server.paths.add(self.path)
            server.spans += [s for r in request.resource_spans for scope in r.scope_spans for s in scope.spans]
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.spans, server.paths = f"http://127.0.0.1:{server.server_port}", [], set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def attributes(span):
    return {one.key: one.value.string_value or one.value.int_value for one in span.attributes}


def test_a_transaction_is_one_trace_over_restarts_with_a_span_for_each_attempt(start, collector):
    process = Process("orders", [Plain, Flaky])
    with start(process, otlpEndpoint=collector.url) as odf:
        odf.get(Engine).mask = lambda text: text.replace("hunter2", "***")
        ids = list(odf.submit("orders", [{"iban": "DE02"}, {"iban": "DE02"}]))
        odf.run_until_idle()
    with start(process, otlpEndpoint=collector.url) as odf:
        odf.run_until_idle(wait=60)
        seen_by_task = odf.show(ids[0]).record.variables["span"]

    *attempts, root = spans = [span for span in collector.spans if attributes(span)["odf.transaction"] == ids[0]]
    assert [(span.name, attributes(span)["odf.attempt"], span.status.message) for span in attempts] == [
        ("orders/Plain", 1, ""),
        ("orders/Flaky", 1, "login with *** failed"),
        ("orders/Flaky", 2, ""),
    ]
    assert (root.name, root.parent_span_id, attributes(root)["odf.status"]) == ("transaction", b"", "COMPLETED")
    assert {span.parent_span_id for span in attempts} == {root.span_id}
    assert [len({span.trace_id for span in some}) for some in (spans, collector.spans)] == [1, 2]
    assert attempts[-1].span_id.hex() == seen_by_task
    assert collector.paths == {"/v1/traces"}
    assert "DE02" not in str(collector.spans)


def test_a_childs_trace_links_to_its_parents(start, collector):
    with start(Process("orders", [Halve, Plain, Join]), otlpEndpoint=f"{collector.url}/v1/traces") as odf:
        odf.submit("orders", [{}])
        odf.run_until_idle()
    *children, parent = [span for span in collector.spans if span.name == "transaction"]
    assert [link.span_id for child in children for link in child.links] == [parent.span_id] * 2


def test_sampling_keeps_or_drops_a_transaction_whole(start, collector):
    with start(Process("orders", [Plain, Plain]), otlpEndpoint=collector.url, otlpSampleRatio=0.5) as odf:
        odf.submit("orders", [{}] * 100)
        odf.run_until_idle()
    traces = {span.trace_id for span in collector.spans}
    assert 15 < len(traces) < 85
    assert len(collector.spans) == 3 * len(traces)


def test_a_collector_that_is_down_harms_no_record(start):
    odf = start(Process("orders", [Plain]), otlpEndpoint=f"http://127.0.0.1:{servers.free_port()}")
    odf.submit("orders", [{}])
    odf.run_until_idle()
    assert odf.status().transactions == {"COMPLETED": 1}


def test_nothing_is_loaded_or_sent_unless_configured(tmp_path, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    script = f"""
import sys
from odf.app import Odf
from odf.core import ManualTask, Process
with Odf.of(Process("p", [ManualTask("look")]), dataDir={str(tmp_path)!r}) as odf:
    odf.submit("p", [{{}}])
    odf.run_until_idle()
assert not {{"opentelemetry", "celery", "kombu", "psycopg"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert collector.paths == set()


def test_an_endpoint_that_is_no_url_is_refused(start):
    with pytest.raises(UsageError, match="otlpEndpoint"):
        start(Process("orders", [Plain]), otlpEndpoint="127.0.0.1:4318")
