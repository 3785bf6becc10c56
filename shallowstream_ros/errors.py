"""The refusals and failures that callers see. Each message is one line that names the cause."""


class ShallowStreamError(Exception):
    """The base of every error raised on purpose. `status` names its code in msg/Status."""

    status = "FAILED"


class InvalidError(ShallowStreamError, ValueError):
    """A request or a setting has a bad value."""

    status = "INVALID"


class NotReadyError(ShallowStreamError):
    """The model is not loaded."""

    status = "NOT_READY"


class EmptyError(ShallowStreamError):
    """There is no frame to answer from."""

    status = "EMPTY"


class BusyError(ShallowStreamError):
    """Too many requests are waiting."""

    status = "BUSY"


class TimedOutError(ShallowStreamError):
    """A request ran past its time-out."""

    status = "TIMEOUT"


class InputError(ShallowStreamError):
    """A bag, video, folder or questions file cannot be read."""


class FrameError(InputError):
    """One frame cannot be decoded. The stream goes on without it."""


class ModelError(ShallowStreamError):
    """The model or its profile cannot be loaded or run."""


class StoreError(ShallowStreamError):
    """The memory folder cannot be read or written."""


class FullError(StoreError):
    """The memory has reached its size budget, and was not told to thin."""


class CancelledError(ShallowStreamError):
    """A request was cancelled by its caller, by the node's stopping, or by its frames being forgotten."""

    status = "CANCELLED"
