"""The error that commands print without a traceback."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause and, where there is one, the cure."""


class CutOffError(UserError):
    """A recording ends too soon. It is raised after every whole frame has been given."""
