class CheckpointError(Exception):
    """A checkpoint cannot be used. The message names the cause and what to do."""


class OptionsDoNotFitError(ValueError):
    """A question's options run past the checkpoint's window."""
