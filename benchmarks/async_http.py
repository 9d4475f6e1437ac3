"""Many calls at once through `AsyncHttp`, against httpx's own pool with the same limit, on a server on loopback.

python benchmarks/async_http.py
"""

import asyncio
import multiprocessing
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
from loguru import logger
from odf_http import AsyncHttp

from odf.app import Odf
from odf.core import BotTask, Process

DELAY, LIMIT = 0.1, 512


def serve(listener):
    async def answer(reader, writer):
        while line := await reader.readline():
            if line == b"\r\n":
                await asyncio.sleep(DELAY)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
        writer.close()

    async def forever():
        await (await asyncio.start_server(answer, sock=listener, backlog=4096)).serve_forever()

    asyncio.run(forever())


async def call(client, url, count):
    """The most descriptors that were open."""
    calls, most = asyncio.gather(*[client.post(url) for _ in range(count)]), 0
    while not (await asyncio.wait([calls], timeout=0.2))[0]:
        most = max(most, psutil.Process().num_fds())
    calls.result()
    return most


def httpx_alone(url, count):
    async def run():
        limits = httpx.Limits(max_connections=LIMIT, max_keepalive_connections=LIMIT)
        async with httpx.AsyncClient(limits=limits, timeout=None) as client:
            return await call(client, url, count)

    return asyncio.run(run())


def async_http(url, count, loops=1):
    class Call(BotTask):
        def __init__(self, http: AsyncHttp):
            self.http = http

        def run(self):
            with ThreadPoolExecutor(loops) as threads:
                shares = [call(self.http, url, count // loops) for _ in range(loops)]
                return {"most": max(threads.map(asyncio.run, shares))}

    with tempfile.TemporaryDirectory() as folder, Odf.of(Process("calls", [Call]), dataDir=folder) as odf:
        odf.submit("calls", [{}])
        odf.run_until_idle()
        return odf.records()[0].variables["most"]


def async_http_on_4_loops(url, count):
    return async_http(url, count, 4)


if __name__ == "__main__":
    logger.remove()
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    multiprocessing.Process(target=serve, args=[listener], daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    for case, counts in {httpx_alone: (300, 700), async_http: (700, 10_000), async_http_on_4_loops: (10_000,)}.items():
        for count in counts:
            began = time.process_time()
            most = case(url, count)
            each = (time.process_time() - began) / count * 1000
            print(f"{case.__name__:22} {count:6,} calls at once: {each:6.2f} ms of CPU each, {most} descriptors")
