class UserError(ValueError):
    """A mistake the user can put right. The message is one line: the cause, then the remedy."""
