"""The error that users can fix themselves."""


class InputError(ValueError):
    """Bad input or settings. The message is one line that names the file, the row, the cause and, if known, the fix."""
