"""The process in which `trainer_node` trains, so that the node can cancel it and stay small.

Its argument is a `TrainingRequest` as JSON. It prints JSON lines: progress, then the verdict or an
error. The parent cancels it by closing its standard input, which the parent's exit also does.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress

from kinect_rf.errors import KinectRfError

SHUTDOWN_TIMEOUT_S = 15.0


def print_message(**fields: object) -> None:
    """Write one JSON line to the parent."""
    os.write(sys.stdout.fileno(), f"{json.dumps(fields)}\n".encode())


def cancel_on_end_of_input() -> None:
    """Interrupt the main thread, so that joblib ends its workers and releases its semaphores."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SHUTDOWN_TIMEOUT_S)
    os.killpg(0, signal.SIGKILL)


def raise_interrupt(*_: object) -> None:
    """Raise KeyboardInterrupt once, so that a second signal cannot interrupt the clean-up."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def run_request(request_json: str) -> dict[str, object]:
    """Train, and return the last message."""
    from kinect_rf.training.request import TrainingRequest
    from kinect_rf.training.run import train_model

    try:
        report = train_model(
            TrainingRequest(**json.loads(request_json)),
            lambda fraction, description: print_message(done=fraction, text=description),
        )
    except (KinectRfError, OSError) as error:
        return {"error": str(error)}
    return {"worse": report["worse"], "verdict": report["verdict"]}


if __name__ == "__main__":
    os.setsid()
    signal.signal(signal.SIGTERM, raise_interrupt)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        threading.Thread(target=cancel_on_end_of_input, daemon=True).start()
        last_message = run_request(sys.argv[1])
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print_message(**last_message)
