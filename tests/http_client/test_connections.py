import asyncio
import gc
import random
import threading
from collections import Counter
from contextlib import suppress

import httpx
import pytest
from http_server import HttpServer
from odf_http.async_connections import AsyncConnections


def test_many_calls_take_turns_on_a_few_connections(run, server):
    async def work(http):
        await asyncio.gather(*[http.post(server.url) for _ in range(60)])

    assert not run(work, records=2, httpMaxConnections=3).errors()
    assert (len(server.calls), len({call.port for call in server.calls})) == (120, 3)


def test_an_idle_connection_makes_way_for_another_host(run, server):
    async def work(http):
        for url in [server.url, other.url] * 2:
            await http.get(url)

    with HttpServer() as other:
        assert not run(work, httpMaxConnections=1).errors()
    assert len(server.calls) == len(other.calls) == 2


@pytest.mark.parametrize("ending", ["stands still", "cancelled"])
def test_a_post_that_only_waited_for_a_connection_was_not_sent(run, server, ending):
    async def work(http):
        async with http.stream("GET", server.url):
            if ending == "stands still":
                await http.post(server.url, timeout=0.05)
            with suppress(TimeoutError):
                await asyncio.wait_for(http.post(server.url), 0.05)
        await http.get(server.url)

    server.replies = [200, 400]
    [error] = run(work, httpMaxConnections=1).errors()
    assert (error.code, error.in_doubt) == ("HTTP_TIMEOUT" if ending == "stands still" else "HTTP_400", False)
    assert {call.method for call in server.calls} == {"GET"}


def test_an_answer_that_is_never_closed_gives_its_connection_back(run, server):
    async def work(http):
        await http.send(http.build_request("GET", server.url), stream=True)
        gc.collect()
        await http.get(server.url, timeout=5)

    assert not run(work, httpMaxConnections=1).errors()


class Network:
    """Counts connections that take `delay` to answer."""

    def __init__(self, delay):
        self.open, self.peak, self.opened, self.served, self._delay = set(), 0, 0, [], delay

    def connect(self):
        network, loop, hosts = self, asyncio.get_running_loop(), set()

        class Connection(httpx.AsyncBaseTransport):
            async def handle_async_request(self, request):
                hosts.add(request.url.host)
                assert asyncio.get_running_loop() is loop and len(hosts) == 1
                await asyncio.sleep(network._delay)
                network.served.append(request.url.host)
                return httpx.Response(200, stream=httpx.ByteStream(b""))

            async def aclose(self):
                network.open.remove(self)

        self.open.add(connection := Connection())
        self.peak, self.opened = max(self.peak, len(self.open)), self.opened + 1
        return httpx.AsyncClient(transport=connection)


@pytest.mark.parametrize("seed", range(4))
def test_loops_share_the_limit_through_any_cancelling(seed):
    network, outcomes = Network(0.001), Counter()
    client = httpx.AsyncClient(transport=AsyncConnections(network.connect, 5), timeout=20)

    async def calls(chance):
        tasks = [asyncio.create_task(client.get(f"http://{chance.choice('abc')}.invalid")) for _ in range(150)]
        for task in chance.sample(tasks, 50):
            await asyncio.sleep(chance.random() / 2000)
            task.cancel()
        ended = await asyncio.gather(*tasks, return_exceptions=True)
        outcomes.update(type(one) for one in ended)

    threads = [threading.Thread(target=asyncio.run, args=[calls(random.Random(seed * 3 + n))]) for n in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outcomes.keys() <= {httpx.Response, asyncio.CancelledError} and outcomes[httpx.Response] >= 300
    assert (network.peak, network.open) == (5, set())

    async def all_are_free():
        await asyncio.gather(*[client.get("http://a.invalid") for _ in range(5)])

    network.peak = 0
    asyncio.run(all_are_free())
    assert network.peak == 5


def test_a_long_line_for_one_host_neither_times_out_nor_holds_up_another():
    network = Network(0.02)
    client = httpx.AsyncClient(transport=AsyncConnections(network.connect, 4), timeout=0.5)

    async def calls():
        await asyncio.gather(*[client.get(f"http://{host}.invalid") for host in "a" * 140 + "b" * 10])

    asyncio.run(calls())
    assert network.served[:40].count("b.invalid") == 10
    assert network.opened <= 10
