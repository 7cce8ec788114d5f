"""The one exception that the commands print without a traceback."""


class VLNError(Exception):
    """Something the user can mend. The message names the file or parameter."""
