"""The exceptions that this package raises on purpose."""


class InputError(ValueError):
    """A table, option or saved model cannot be used. The message says where and why."""


class ModelError(RuntimeError):
    """A model's loss or scores are not finite."""


class Interrupted(KeyboardInterrupt):
    """A signal ended a run, which can be resumed from its checkpoint."""

    def __init__(self, signal: int, checkpoint: object) -> None:
        super().__init__(f"interrupted; the same command goes on from {checkpoint}")
        self.signal = signal
