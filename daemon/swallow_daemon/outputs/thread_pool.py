"""A pool whose threads all exist from the start, so that a rising count of threads always means a leak."""

import threading
from concurrent.futures import ThreadPoolExecutor


def started_pool(threads: int, name: str) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(threads, name), threading.Barrier(threads)
    for _ in range(threads):
        pool.submit(all_started.wait)
    return pool
