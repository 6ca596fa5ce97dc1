"""One labelling job: its state, which is saved before any change takes effect, and its export."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from kinect_rf.errors import KinectRfError, RecordingError
from kinect_rf.files import acquire_lock, write_atomically
from kinect_rf.frame import Frame
from kinect_rf.recordings.source import Recording
from kinect_rf.web import output_bag
from kinect_rf.web.frame_annotation import FrameAnnotation, LabelledBox, validate_boxes
from kinect_rf.web.session_file import (
    Orientation,
    RecordingFingerprint,
    SessionState,
    load_state,
    save_state,
)

UPRIGHT = Orientation()


class RevisionConflictError(KinectRfError):
    """An edit is based on a revision that another client has replaced."""


@dataclass(frozen=True)
class ExportSummary:
    """The outcome of `Session.export_bag`."""

    confirmed_count: int
    unconfirmed_count: int
    omitted_edits: list[int]
    """The numbers of the frames that were edited but not confirmed."""
    removed_bag: bool

    def format_message(self, bag_name: str) -> str:
        """Return the text for the page and the terminal, one fact on each line."""
        if count := self.confirmed_count:
            lines = [f"saved {count} confirmed frame{'s' * (count > 1)} in {bag_name}"]
            if self.unconfirmed_count:
                lines.append(f"unconfirmed frames left out: {self.unconfirmed_count}")
        else:
            lines = ["no frame is confirmed, so no bag is written"]
        if self.removed_bag:
            lines.append(f"removed the outdated bag {bag_name}; the session file is kept")
        if self.omitted_edits:
            numbers = ", ".join(map(str, self.omitted_edits))
            lines.append(f"corrected but not confirmed, so not in the bag: frame {numbers}")
        return "\n".join(lines)


class Session:
    """Creates or resumes the job that labels `recording` into the bag `output_path`. Thread-safe."""

    def __init__(
        self, recording: Recording, output_path: Path, orientation: Orientation = UPRIGHT
    ) -> None:
        self.recording, self.output_path, self.orientation = recording, output_path, orientation
        self.path = output_path.with_name(f"{output_path.name}.session.json")
        self.lock = threading.RLock()
        """Serializes state changes and reads of `recording`."""
        self.is_ranking = False
        """Whether more frames are being selected."""
        self.ranking_error: str | None = None
        if not self.path.exists():  # before the lock file, so that a rejection creates nothing
            output_bag.validate_ownership(output_path, frozenset())
        output_path.parent.mkdir(parents=True, exist_ok=True)
        self._lock_file = acquire_lock(
            output_path.with_name(f".{output_path.name}.lock"),
            RecordingError(f"another annotate is writing {output_path}: use its page, or stop it"),
        )
        try:
            self._state = self._load_or_create_state()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Release the inter-process lock on `output_path`."""
        self._lock_file.close()

    @property
    def id(self) -> str:
        """Random, and constant across restarts."""
        return self._state.id

    @property
    def frames(self) -> tuple[FrameAnnotation, ...]:
        """A snapshot, in the page's order. Frames are only ever appended."""
        return self._state.frames

    def read_frame(self, index: int) -> Frame:
        """Return the depth frame of `frames[index]`."""
        with self.lock:
            return self.recording.read_frame(self.frames[index].key)

    def add_frames(self, annotations: Iterable[FrameAnnotation]) -> None:
        """Append those of `annotations` whose keys are new."""
        with self.lock:
            known_keys = {frame.key for frame in self.frames}
            new_frames = tuple(each for each in annotations if each.key not in known_keys)
            self._commit(replace(self._state, frames=self.frames + new_frames))

    def update_frame(
        self, index: int, boxes: tuple[LabelledBox, ...], confirmed: bool, base_revision: int
    ) -> FrameAnnotation:
        """Store an edit of `frames[index]` that was made on `base_revision`, and return the frame.

        Idempotent, so a client may retry. Raises RevisionConflictError if the frame has changed
        since, and ValueError if `boxes` is invalid.
        """
        with self.lock:
            current = self.frames[index]
            if (boxes, confirmed) == (current.boxes, current.confirmed):
                return current
            if base_revision != current.revision:
                raise RevisionConflictError(
                    f"frame {index + 1} is at revision {current.revision}, not {base_revision}"
                )
            validate_boxes(boxes, self.read_frame(index).depth_mm.shape)
            frames = list(self.frames)
            frames[index] = replace(
                current, boxes=boxes, confirmed=confirmed, revision=current.revision + 1
            )
            self._commit(replace(self._state, frames=tuple(frames)))
            return frames[index]

    def export_bag(self) -> ExportSummary:
        """Make the bag hold exactly the confirmed frames; with none, remove an earlier export."""
        with self.lock:
            own_digests = self._state.bag_digests or frozenset()
            output_bag.validate_ownership(self.output_path, own_digests)
            confirmed_count = sum(frame.confirmed for frame in self.frames)
            is_outdated = not confirmed_count and self.output_path.exists()
            if confirmed_count:
                self._replace_bag(own_digests)
            elif is_outdated:
                output_bag.remove_bag(self.output_path)
            omitted_edits = [
                number
                for number, frame in enumerate(self.frames, 1)
                if frame.is_edited and not frame.confirmed
            ]
            unconfirmed_count = len(self.frames) - confirmed_count
            return ExportSummary(confirmed_count, unconfirmed_count, omitted_edits, is_outdated)

    def _replace_bag(self, old_digests: frozenset[str]) -> None:
        with write_atomically(self.output_path) as temporary_path:
            output_bag.write_confirmed_frames(temporary_path, self.recording, self.frames)
            digests = output_bag.compute_digests(temporary_path)
            # After a crash during the replacement, the files of either export are recognized.
            self._commit(replace(self._state, bag_digests=old_digests | digests))
        self._commit(replace(self._state, bag_digests=digests))

    def _commit(self, state: SessionState) -> None:
        save_state(self.path, state)
        self._state = state

    def _load_or_create_state(self) -> SessionState:
        _, first = next(self.recording.sample_frames(1))
        fingerprint = RecordingFingerprint(
            len(self.recording), first.stamp_ns, int(first.depth_mm.sum())
        )
        if not self.path.exists():
            return SessionState(fingerprint, self.orientation)
        state = load_state(self.path)
        if not state.recording.matches(fingerprint):
            raise RecordingError(f"{self.path} labels another recording: choose another --out")
        digests = state.bag_digests
        if digests is None:
            is_own = output_bag.is_v1_export(self.output_path, self.recording, state.frames)
            digests = output_bag.compute_digests(self.output_path) if is_own else frozenset()
        output_bag.validate_ownership(self.output_path, digests)
        if state.orientation is None or state.orientation == self.orientation:
            state = replace(state, bag_digests=digests)
            save_state(self.path, state)  # a migration creates the id, which must survive a restart
            return state
        if any(frame.revision for frame in state.frames):
            rotation, mirrored = state.orientation
            raise RecordingError(
                f"{self.path} was labelled with --rotation {rotation} and "
                f"{'with' if mirrored else 'without'} --mirrored: give the same, or another --out"
            )
        # Nothing was edited, and the proposals are for the wrong orientation.
        return SessionState(fingerprint, self.orientation)
