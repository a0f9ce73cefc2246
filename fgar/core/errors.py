"""Errors that the user can correct. Their messages are displayed without a traceback."""


class FgarError(Exception):
    """The base class of the errors that fgar raises for invalid input, settings or files.

    The message is meant for display: it names the file, row or value at fault, and the remedy.
    """


class VideoError(FgarError):
    """One video cannot be used. A batch reports the error and continues."""


class UnsuitableVideoError(VideoError):
    """Raised by code that has frames but no path. The caller prefixes the video's name."""


class NoSubjectError(VideoError):
    """The video is readable, but has no single small subject to track."""


class DataError(FgarError):
    """The labels cannot be parsed, or are too few for the task."""


class WorkerDiedError(FgarError):
    """A worker process terminated without returning a result."""


class FormatError(FgarError):
    """A saved model or run is damaged, has another format, or was written by a newer fgar."""


class UnavailableError(FgarError):
    """A resource that a descriptor requires, such as its weights, is unavailable."""
