"""Workers on an existing Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from casekin.indexing.workers import Workers


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    from distributed import Client

    with Client(address, timeout=5, set_as_default=False) as client:
        yield Workers(client.get_executor(pure=False), max(1, sum(client.nthreads().values())))
