"""Restate's server with two partitions and synced writes, and its SDK under granian. The variant is the server's path.

Everything listens on loopback. The server, the SDK and this client share the machine.
"""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
from workload import STEPS, args, folder, measure


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


async def connect():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=args.in_flight), raise_for_status=True)


async def call():
    async with http.post(f"http://127.0.0.1:{ingress}/records/chain", json=0) as reply:
        return await reply.json()


async def deploy():
    for _ in range(600):
        with suppress(aiohttp.ClientError):
            await http.post(f"http://127.0.0.1:{admin}/deployments", json={"uri": f"http://127.0.0.1:{sdk}"})
            return await asyncio.gather(*(call() for _ in range(50)))
        await asyncio.sleep(0.1)
    raise SystemExit("Restate did not start")


async def run(records):
    results.extend(await asyncio.gather(*(call() for _ in records)))


(node, ingress, admin, sdk), results = free_ports(4), []
settings = {
    "BASE_DIR": folder, "DEFAULT_NUM_PARTITIONS": 2, "DISABLE_TELEMETRY": "true", "LISTEN_MODE": "tcp",
    "BIND_IP": "127.0.0.1", "ADVERTISED_HOST": "127.0.0.1", "BIND_PORT": node,
    "INGRESS__BIND_ADDRESS": f"127.0.0.1:{ingress}", "ADMIN__BIND_ADDRESS": f"127.0.0.1:{admin}",
}  # fmt: skip
env = os.environ | {f"RESTATE_{name}": str(value) for name, value in settings.items()}
env |= {"DO_NOT_TRACK": "1", "WAIT": str(args.wait), "STEPS": str(STEPS)}
granian = [sys.executable, "-m", "granian", "--interface=asgi", "--host=127.0.0.1", f"--port={sdk}", "restate_app:app"]
with ExitStack() as stack:
    for command in ([args.variant], granian):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        stack.callback(
            stack.enter_context(subprocess.Popen(command, env=env, cwd=Path(__file__).parent, **quiet)).terminate
        )
    runner = stack.enter_context(asyncio.Runner())
    http = runner.run(connect())
    stack.callback(lambda: runner.run(http.close()))
    runner.run(deploy())
    measure(lambda records: runner.run(run(records)), lambda: results.count(STEPS))
