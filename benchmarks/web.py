"""The REST API: what HTTP adds to a search, and 20 clients at once for a minute."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from urllib.parse import urlencode, urlsplit

import psutil

import casekin
from benchmarks.measure import DATA, SCRATCH, Row, side_by_side
from tests.web.serving import served

METHODS = ("deep", "fmir", "frar")
QUERIES, CLIENTS, SECONDS = 20, 20, 60
AT_MOST_SLOWER, AT_MOST_GROWTH = 1.3, 1.05


class Client:
    """One connection that is kept open, as a script's session would."""

    def __init__(self, link):
        self.connection = http.client.HTTPConnection(link.netloc)
        self.headers = {"Authorization": f"Bearer {link.query.removeprefix('token=')}"}

    def search(self, content, method="deep", **options):
        address = f"/api/search?{urlencode({'method': method, **options})}"
        self.connection.request("POST", address, content, self.headers)
        answer = self.connection.getresponse()
        found = json.load(answer)
        assert answer.status == 200, found
        return found

    def close(self):
        self.connection.close()


def overhead(index, client, queries, method):
    costs = []
    for query in queries:
        direct = partial(index.search, query, method=method)
        over_http = partial(client.search, query, method)
        assert over_http() == direct().to_json()
        costs.append(side_by_side(over_http, direct, rounds=5))
    ours, peer = (1000 * sum(each) / len(queries) for each in zip(*costs, strict=True))
    name = f"a {method} search over HTTP"
    return Row(name, ours, peer, "the same call in Python", "ms", 1 / AT_MOST_SLOWER)


def crowd(link, server, queries):
    searches = [(query, method) for query in queries for method in METHODS]
    with closing(Client(link)) as client:
        alone = [client.search(*search) for search in searches]
        start = time.perf_counter()
        assert [client.search(*search) for search in searches] == alone
        one = (time.perf_counter() - start) / len(searches)
    start = time.perf_counter()

    def keep_searching(first):
        done = 0
        with closing(Client(link)) as client:
            while time.perf_counter() < start + SECONDS:
                turn = (first + done) % len(searches)
                assert client.search(*searches[turn]) == alone[turn]
                done += 1
        return done

    with ThreadPoolExecutor(CLIENTS) as pool:
        counts, megabytes = pool.map(keep_searching, range(CLIENTS)), []
        for _ in range(SECONDS):
            time.sleep(1)
            megabytes.append(server.memory_info().rss / 1e6)
        done = sum(counts)
    each = (time.perf_counter() - start) / done
    name = f"{CLIENTS} clients for {SECONDS} s ({done:,} equal answers, no error)"
    yield Row(f"{name}, a search", 1000 * each, 1000 * one, "one client", "ms")
    early, late = max(megabytes[: SECONDS // 3]), max(megabytes[-SECONDS // 3 :])
    name = "the server's peak memory in the last third of that"
    yield Row(name, late, early, "in the first third", "MB", 1 / AT_MOST_GROWTH)


def rows():
    folder = DATA / "busi"
    index = casekin.Index(SCRATCH / "web", progress=False)
    index.add(folder / "images", labels=folder / "labels.csv", methods=METHODS)
    paths = sorted((folder / "images").iterdir())
    queries = [path.read_bytes() for path in paths[:: len(paths) // QUERIES][:QUERIES]]
    with served(index.path) as running:
        link, server = urlsplit(running.link), psutil.Process(running.process.pid)
        with closing(Client(link)) as client:
            for method in METHODS:
                yield overhead(index, client, queries, method)
        yield from crowd(link, server, queries)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
