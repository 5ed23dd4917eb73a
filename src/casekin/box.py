"""A rectangle in an image."""

from typing import NamedTuple


class Box(NamedTuple):
    """In the displayed image's pixels, from the top left."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns that it covers, for indexing an array."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)
