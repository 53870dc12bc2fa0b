"""The one exception that users see."""


class ScheduleError(Exception):
    """A refusal. Its message names the cause and what cures it."""


class IllegalError(Exception):
    """Some decisions make no valid kernel. The search catches this, and users never see it."""
