"""States, rates and drop counts, for /diagnostics and the log."""

import statistics
import time
from collections import deque
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticStatus

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
WINDOW_S = 2.0

type Metrics = dict[str, float | str | None]
"""The values of a DiagnosticStatus, by key. A value of None is unknown, and is omitted."""


@dataclass(frozen=True)
class NodeStatus:
    level: bytes
    state: str
    """A short identifier; docs/troubleshooting.md lists them."""
    message: str
    """The cause and the fix."""


class RateMonitor:
    """The events of the last `WINDOW_S`. One thread may add events while another reads."""

    def __init__(self) -> None:
        self._events: deque[tuple[float, float]] = deque(maxlen=2000)
        self._last_event_s = time.monotonic()
        self.total_count = 0

    def add_event(self, duration_ms: float = 0) -> None:
        self._last_event_s = time.monotonic()
        self._events.append((self._last_event_s, duration_ms))
        self.total_count += 1

    def _get_recent_durations_ms(self) -> list[float]:
        start_s = time.monotonic() - WINDOW_S
        return [duration_ms for time_s, duration_ms in self._events.copy() if time_s > start_s]

    @property
    def rate_hz(self) -> float:
        return len(self._get_recent_durations_ms()) / WINDOW_S

    @property
    def median_ms(self) -> float:
        return statistics.median(self._get_recent_durations_ms() or [0.0])

    @property
    def age_s(self) -> float:
        """The time since the last event, or since construction."""
        return time.monotonic() - self._last_event_s


class DropCounter:
    """Counts the gaps in a publisher's sequence numbers."""

    def __init__(self) -> None:
        self.count: int | None = 0
        """None if the RMW gives no sequence numbers."""
        self._previous_number: int | None = None

    def add_message(self, sequence_number: int | None) -> None:
        if not sequence_number:
            self.count = None
        elif self._previous_number:  # a lower number comes from a restarted publisher
            self.count = (self.count or 0) + max(sequence_number - self._previous_number - 1, 0)
        self._previous_number = sequence_number
