"""Holds the model that answers, and changes it in all workers at one instant."""

from ctypes import c_int

from hf_textclf.serving.answers import Answers


class Slot:
    """Each worker first stages the new model. Raising `generation`, which is in shared memory, then switches them all.

    A request calls `current` once, and ends on the model that it began with.
    """

    def __init__(self, answers: Answers, generation: c_int | None = None) -> None:
        self._generation = c_int() if generation is None else generation
        self.settle(answers)

    def current(self) -> Answers:
        number, staged = self._staged
        return staged if number == self._generation.value else self._settled

    def stage(self, answers: Answers) -> None:
        self._staged = self._generation.value + 1, answers

    def settle(self, answers: Answers) -> None:
        """Answer from this model, and let go of any other."""
        self._settled = answers
        self._staged = self._generation.value, answers
