"""Keeps threads busy on a long list, with only a few results in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 2


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """In order. Executor.map would take in every item at once."""
    queue: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            queue.append(pool.submit(work, item))
            if len(queue) > _QUEUED_PER_THREAD * threads:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
