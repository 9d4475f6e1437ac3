"""Private servers for tests and benchmarks: each in a folder of its own, on loopback, on a free port."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def missing(reason):
    """Skip for want of something that must be installed. In CI, where it is, fail."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{reason}, and CI must not skip this test", pytrace=False)
    pytest.skip(reason)


def program(*names, folders=()):
    """The path of the first of these programs that is on PATH or in `folders`."""
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or missing(f"{' or '.join(names)} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=120):
    """The first true value of `condition()`. The limit only ends a test that has hung."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {seconds} s: {condition}")
        time.sleep(0.02)
    return value


class Server:
    """Use it in a `with`. Between `stop` and `start` it keeps its port and its files."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port, self.process, self.account = free_port(), None, {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="odf-server-"))
        try:
            self.install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def log(self):
        return self.folder / "log"

    def install(self):
        pass

    def start(self):
        log = self.log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdout=output, stderr=output, **self.account
            )
        wait_for(lambda: self.process.poll() is not None or self.answers())
        if self.process.poll() is not None:
            raise RuntimeError(f"the server did not start:\n{log.read_text()}")

    def stop(self, how=None):
        if self.process:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait()


class Postgres(Server):
    """`durable=False` spares the disk's syncs, which only matter if the machine itself crashes."""

    password = "s3cret-of-the-tests"
    stop_signal = signal.SIGINT

    def __init__(self, durable=False):
        super().__init__()
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(program("initdb", folders=debian)).resolve().parent
        self.durable, self._numbers = durable, itertools.count()

    def install(self):
        self.make_room()
        options = ["-D", "data", "-U", "odf", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "-N"]
        self.run("initdb", *options)

    def make_room(self):
        (self.folder / "password").write_text(self.password)
        if os.name == "posix" and os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self.account = {"user": "nobody"}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")

    def run(self, name, *arguments):
        """One of PostgreSQL's programs, in the server's folder."""
        command = [self.programs / name, *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.account)

    def command(self):
        place = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self.programs / "postgres", *place, *([] if self.durable else ["-F"])]

    def answers(self):
        from psycopg import pq

        return pq.PGconn.ping(self.url().encode()) == pq.Ping.OK

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self.stop(signal.SIGQUIT)

    def url(self, name="postgres"):
        return f"postgresql://odf:{self.password}@127.0.0.1:{self.port}/{name}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def create(self, options=""):
        """The URL of a new, empty database."""
        name = f"db{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop(self, url):
        if self.answers():  # Ctrl-C has stopped the server too
            self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class Standby(Postgres):
    """Streams from `primary`, starting with a copy of its files."""

    def __init__(self, primary, port=None):
        super().__init__(primary.durable)
        self.primary, self.port = primary, port or self.port

    def install(self):
        self.make_room()
        self.run("pg_basebackup", "-d", self.primary.url(), "-D", "data", "-R", "-c", "fast", "-N")

    def make_synchronous(self):
        """From now on the primary confirms no commit that this server lacks."""
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.primary.sql("SELECT pg_reload_conf()")
        wait_for(lambda: self.primary.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"))

    def promote(self):
        assert self.sql("SELECT pg_promote()") == [(True,)]

    def url_of_either(self):
        """Leads to whichever of the two servers takes writes."""
        return self.url().replace("@", f"@127.0.0.1:{self.primary.port},") + "?target_session_attrs=read-write"


class Pooler(Server):
    """PgBouncer before `server`. `options` are lines of its configuration."""

    stop_signal = signal.SIGKILL

    def __init__(self, server, **options):
        super().__init__()
        self.program, self.server, self.options = program("pgbouncer", folders=["/usr/sbin"]), server, options

    def install(self):
        place = {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        options = place | {"auth_type": "plain", "auth_file": "users"} | self.options
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.server.port}", "[pgbouncer]"]
        (self.folder / "pooler.ini").write_text("\n".join([*lines, *(f"{a} = {b}" for a, b in options.items()), ""]))
        (self.folder / "users").write_text(f'"odf" "{self.server.password}"\n')
        if self.server.account:  # it too refuses to run as root
            self.account = self.server.account
            for path in (self.folder, *self.folder.iterdir()):
                shutil.chown(path, "nobody")

    def command(self):
        return [self.program, "pooler.ini"]

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def url_for(self, url):
        return url.replace(f":{self.server.port}/", f":{self.port}/")


class Broker(Server):
    """Redis or Valkey, keeping nothing over a restart."""

    def __init__(self):
        super().__init__()
        self.program = program("redis-server", "valkey-server")
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
