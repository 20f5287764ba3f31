"""The exceptions that this package raises on purpose."""


class InputError(ValueError):
    """A table, option or saved model cannot be used. The message says where and why."""


class ModelError(RuntimeError):
    """A model's loss or scores are not finite."""
