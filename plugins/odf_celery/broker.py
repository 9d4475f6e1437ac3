"""The one kind of message: "this use case has work on this queue"."""

from collections.abc import Mapping

from celery import Celery

TASK = "odf.work"
_PATIENCE = 3


class Broker:
    def __init__(self, url: str, code: str) -> None:
        self._code, self._prefix = code, f"odf.{code}."
        self.app = Celery(f"odf.{code}", broker=url, set_as_current=False)
        self.app.conf.update(
            task_default_queue=f"{self._prefix}default",
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_redirect_stdouts=False,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_connection_timeout=_PATIENCE,
            broker_transport_options={"socket_connect_timeout": _PATIENCE, "socket_timeout": _PATIENCE},
        )
        self._connection = self.app.connection_for_write(transport_options={"max_retries": 0})

    def served(self) -> list[str]:
        """The use case's queues that this Celery worker was started for."""
        names = self.app.amqp.queues.consume_from
        return sorted(name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))

    def top_up(self, wanted: Mapping[str, int]) -> None:
        """See that this many messages wait on each queue, so that a busy or absent fleet piles up no more."""
        try:
            for queue, count in wanted.items():
                bound = self.app.amqp.queues[self._prefix + queue](self._connection.default_channel)
                for _ in range(count - bound.queue_declare().message_count):
                    self.app.send_task(TASK, (self._code, queue), queue=bound.name, connection=self._connection)
        except Exception:
            self._connection.collect()
            self._connection = self._connection.clone()
            raise

    def close(self) -> None:
        self._connection.collect()
