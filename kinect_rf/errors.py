"""Errors that a user can fix. Each message is one line that names the cause and the fix."""


class KinectRfError(Exception):
    """The base class of the errors that this package raises."""


class FrameError(KinectRfError, ValueError):
    """A depth image or a camera description cannot be used."""


class ModelError(KinectRfError):
    """A model file cannot be used."""


class RecordingError(KinectRfError):
    """A bag, directory or dump cannot be read or written."""


class SettingError(KinectRfError, ValueError):
    """A parameter or an option has a value that is not allowed."""
