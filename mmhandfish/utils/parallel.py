"""Work on images in background threads, ahead of whatever uses the results."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2

from mmhandfish.utils.errors import InputError

MAX_WORKERS = 8  # by default: each holds an image's working copies in memory


def worker_count(workers: int | None) -> int:
    return workers or min(MAX_WORKERS, cv2.getNumberOfCPUs())


def ahead[Item, Loaded](
    load: Callable[[Item], Loaded], items: Iterable[Item], threads: int | None = None, spare: int = 0
) -> Iterator[tuple[Item, Loaded | InputError | OSError]]:
    """Yield each item, in order, with `load(item)` or the reason that it could not be loaded.

    Only one item per thread and `spare` more are loaded in advance, so memory does not depend on their number.
    """
    threads = worker_count(threads)

    def attempt(item: Item) -> tuple[Item, Loaded | InputError | OSError]:
        try:
            return item, load(item)
        except (InputError, OSError) as error:
            return item, error

    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(attempt, items, buffersize=threads + spare)
