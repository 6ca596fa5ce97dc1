"""The processes that run training jobs."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import cpu_count, parallel_config
from joblib.parallel import LokyBackend

from kinect_rf.errors import KinectRfError

MAX_LOCAL_WORKER_COUNT = 2  # each adds to the memory; a Dask cluster can have more
PARENT_POLL_PERIOD_S = 0.25
CONNECTION_TIMEOUT_S = 10


def _start_parent_watchdog(parent_pid: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_PERIOD_S)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


class _WatchdogBackend(LokyBackend):
    """Its workers exit if this process is killed. joblib 1.4 has no `initializer` option."""

    def configure(self, *args: Any, **kwargs: Any) -> int:
        return super().configure(
            *args, initializer=_start_parent_watchdog, initargs=(os.getpid(),), **kwargs
        )


@contextmanager
def configure_workers(scheduler_address: str = "") -> Iterator[None]:
    """Run joblib jobs on the Dask scheduler at `scheduler_address`, or else in local processes."""
    if not scheduler_address:
        with parallel_config(_WatchdogBackend(), n_jobs=min(cpu_count(), MAX_LOCAL_WORKER_COUNT)):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise KinectRfError("a scheduler needs Dask: pip install distributed") from None
    with (
        Client(scheduler_address, timeout=CONNECTION_TIMEOUT_S),
        parallel_config("dask", n_jobs=-1),
    ):
        yield
