"""The failure that a user can mend."""


class SluiceError(Exception):
    """Its message names the cause and the remedy; the command prints it as one line."""

    exit_code = 1


class UsageError(SluiceError):
    """The call itself is wrong: a missing file, or flags that contradict each other."""

    exit_code = 2


class NewerFormat(SluiceError):
    """A later release stored this, in a format that this one does not know."""
