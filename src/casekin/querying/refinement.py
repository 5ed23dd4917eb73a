"""A search that is carried over several rounds of feedback."""

from collections.abc import Callable, Sequence

from casekin.querying.options import Marks, several
from casekin.querying.query import QuerySource
from casekin.results import Result


class Refinement:
    """Mark some of `result.results` as like or unlike, and `result` becomes the refined list."""

    def __init__(self, search: Callable[[Sequence[Marks]], Result]) -> None:
        self._search = search
        self.rounds: list[Marks] = []
        self.result = search(())

    def mark(self, like: Sequence[QuerySource] = (), unlike: Sequence[QuerySource] = ()) -> Result:
        return self._go([*self.rounds, Marks(several(like), several(unlike))])

    def undo(self) -> Result:
        """Take back the last round."""
        return self._go(self.rounds[:-1])

    def _go(self, rounds: list[Marks]) -> Result:
        self.result, self.rounds = self._search(rounds), rounds
        return self.result
