"""Spans. A trace's ids are a hash of its transaction's, so workers agree on them with nothing stored or passed."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from hashlib import blake2b
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased
from opentelemetry.trace import NonRecordingSpan, SpanContext, StatusCode

from odf.core import Failure, UseCase
from odf.engine import Attempt, Changes, Engine, Listener, Outcome, Txn

_PATH = "/v1/traces"
_MAX_MESSAGE = 1000
_WANTED: ContextVar[SpanContext | None] = ContextVar("odf_wanted_ids", default=None)


class _Ids(RandomIdGenerator):
    """A transaction's own span is made last, and must get the ids that its attempts gave as their parent's."""

    def generate_trace_id(self) -> int:
        return wanted.trace_id if (wanted := _WANTED.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return wanted.span_id if (wanted := _WANTED.get()) else super().generate_span_id()


class Tracing(Listener):
    def __init__(self, engine: Engine, endpoint: str, ratio: float) -> None:
        self._engine, usecase = engine, engine.container.get(UseCase)
        resource = Resource.create({"service.name": usecase.code, "service.version": usecase.version})
        self._provider = TracerProvider(TraceIdRatioBased(ratio), resource, id_generator=_Ids())
        exporter = OTLPSpanExporter(endpoint.rstrip("/").removesuffix(_PATH) + _PATH, timeout=3)
        self._provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=32768))
        self._tracer = self._provider.get_tracer("odf")

    def close(self) -> None:
        self._provider.shutdown()

    def around_attempt(self, run: Callable[[Attempt], Outcome], attempt: Attempt) -> Outcome:
        token, uuid = attempt.token, attempt.transaction_uuid
        parent = trace.set_span_in_context(NonRecordingSpan(_ids_of(uuid)), Context()) if uuid else Context()
        attributes: dict[str, Any] = {
            "odf.process": token.process, "odf.step": token.node, "odf.attempt": token.attempt + 1,
            "odf.queue": token.queue, "odf.record": self._engine.ids.public(token.record_id),
            **({"odf.transaction": uuid} if uuid else {}),
        }  # fmt: skip
        with self._tracer.start_as_current_span(f"{token.process}/{token.node}", parent, attributes=attributes) as span:
            outcome = run(attempt)
            if outcome.failure:
                _mark(span, outcome.failure)
        return outcome

    def finished(self, changes: Changes, txn: Txn) -> None:
        if not txn.standing:
            changes.afterwards.append(partial(self._end_trace, txn, changes.now))

    def _end_trace(self, txn: Txn, ended: float) -> None:
        public = self._engine.ids.public
        attributes = {"odf.transaction": public(txn.id), "odf.status": txn.status}
        links = [trace.Link(_ids_of(public(txn.parent_id)))] if txn.parent_id else []
        reset = _WANTED.set(_ids_of(public(txn.id)))
        try:
            span = self._tracer.start_span(
                "transaction", Context(), attributes=attributes, links=links, start_time=int(txn.started * 1e9)
            )
        finally:
            _WANTED.reset(reset)
        if txn.status == "ABORTED":
            span.set_status(StatusCode.ERROR, "aborted")
        span.end(int(ended * 1e9))


def _ids_of(transaction: str) -> SpanContext:
    digest = blake2b(transaction.encode(), digest_size=24).digest()
    return SpanContext(int.from_bytes(digest[:16]), int.from_bytes(digest[16:]), is_remote=True)


def _mark(span: trace.Span, failure: Failure) -> None:
    """A failure's texts have had the secrets taken out; the exception's have not."""
    span.set_attributes({"error.type": failure.code, "odf.error_type": failure.type.value})
    span.set_status(StatusCode.ERROR, failure.message[:_MAX_MESSAGE])
