class Error(Exception):
    """Anything that the library reports."""


class InputError(Error, ValueError):
    """A fault in the call, the script or an input, found before stepping."""


class RunError(Error, RuntimeError):
    """The run failed."""


class InputWarning(UserWarning):
    """An input that runs, but is probably not what was meant."""
