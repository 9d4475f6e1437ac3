"""Workers started as a deployment starts them: by `odf serve`, or by `celery worker`."""

import os
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path


class Hosts:
    """Use it in a `with`. Each host is a process group. With `celeryBrokerUrl` among the settings, it is Celery's."""

    def __init__(self, usecase, settings, output=None):
        self.running, self._output, self._celery = [], output, "celeryBrokerUrl" in settings
        self._usecase = str(usecase)
        self._environment = os.environ | {f"ODF_{key.upper()}": str(value) for key, value in settings.items()}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        while self.running:
            self.kill(self.running[0])

    def start(self, *options, slots=1):
        if self._celery:
            command = [sys.executable, "-m", "celery", "-q", "-A", "odf_celery.app", "worker", f"--concurrency={slots}"]
            command += ["--without-mingle", "--without-gossip", f"--hostname=host{os.urandom(4).hex()}@localhost"]
        else:
            command = [Path(sysconfig.get_path("scripts"), "odf"), "serve", f"--slots={slots}"]
        host = subprocess.Popen(
            [*command, *options], cwd=self._usecase, env=self._environment, stdout=self._output, stderr=self._output,
            start_new_session=True,
        )  # fmt: skip
        self.running.append(host)
        return host

    def of(self, pid):
        """The host that a worker's process belongs to."""
        return next(host for host in self.running if host.pid == os.getpgid(pid))

    def kill(self, host):
        self.running.remove(host)
        with suppress(ProcessLookupError):
            os.killpg(host.pid, signal.SIGKILL)
        host.wait()
