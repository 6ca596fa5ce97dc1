"""Open a path with the reader for its type of recording."""

from pathlib import Path

from kinect_rf.errors import RecordingError
from kinect_rf.recordings import bag_storage, dump, video
from kinect_rf.recordings.bag import BagRecording
from kinect_rf.recordings.images import ImageRecording
from kinect_rf.recordings.source import ReaderOptions, Recording


def open_recording(path: Path, options: ReaderOptions) -> Recording:
    """Open a bag, an image, a directory of images, a fakenect dump or a video."""
    path = path.expanduser()
    if not path.exists():
        raise RecordingError(
            f"{path} does not exist: give a bag, a directory of PNGs, an image or a dump"
        )
    if path.name in (bag_storage.METADATA_FILE_NAME, dump.INDEX_FILE_NAME):
        path = path.parent
    if (path / dump.INDEX_FILE_NAME).exists():
        return dump.DumpRecording(path, options)
    if path.suffix.lower() in video.SUFFIXES and path.is_file():
        return video.VideoRecording(path, options)
    if bag_storage.is_bag(path):
        return BagRecording(path, options)
    return ImageRecording(path, options)
