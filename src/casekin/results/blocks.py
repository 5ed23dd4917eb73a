"""The pieces that a sheet is put together from. Each is a picture on the same background."""

from collections.abc import Sequence
from functools import lru_cache

import PIL.Image
from PIL.Image import Image
from PIL.ImageDraw import Draw

from casekin.results.colours import BACKGROUND, BLACK, INK, LINE, Colour
from casekin.results.lettering import font_for, wrapped

_LEADING = 1.4


def blank(width: int, height: int, colour: Colour = BACKGROUND) -> Image:
    return PIL.Image.new("RGB", (width, height), colour)


@lru_cache(maxsize=256)
def text(
    words: str, width: int, size: int, colour: Colour = INK, *, bold: bool = False, lines: int = 1
) -> Image:
    """No wider than `width`. The picture is shared: do not draw on it."""
    font = font_for(words, size, bold=bold)
    rows, step = wrapped(words, font, width, lines), round(size * _LEADING)
    block = blank(min(width, round(max(map(font.getlength, rows))) + 1), step * len(rows))
    for place, words in enumerate(rows):
        Draw(block).text((0, place * step + size), words, colour, font, anchor="ls")
    return block


def column(blocks: Sequence[Image], gap: int) -> Image:
    height = sum(block.height + gap for block in blocks) - gap
    whole, top = blank(max(block.width for block in blocks), height), 0
    for block in blocks:
        whole.paste(block, (0, top))
        top += block.height + gap
    return whole


def row(blocks: Sequence[Image], gap: int, *, centred: bool = False) -> Image:
    width = sum(block.width + gap for block in blocks) - gap
    whole, left = blank(width, max(block.height for block in blocks)), 0
    for block in blocks:
        whole.paste(block, (left, (whole.height - block.height) // 2 if centred else 0))
        left += block.width + gap
    return whole


def spread(left: Image, right: Image, width: int) -> Image:
    """One at each end of a line."""
    return row([left, right], width - left.width - right.width, centred=True)


def grid(blocks: Sequence[Image], columns: int, gap: int) -> Image:
    starts = range(0, len(blocks), columns)
    return column([row(blocks[start : start + columns], gap) for start in starts], gap)


def mounted(picture: Image, width: int, height: int) -> Image:
    """In the middle of a black mount."""
    mount = blank(width, height, BLACK)
    mount.paste(picture, ((width - picture.width) // 2, (height - picture.height) // 2))
    return mount


def stripe(colours: Sequence[Colour], width: int, height: int) -> Image:
    """Equal lengths of each colour."""
    line = blank(len(colours), 1)
    line.putdata(colours)
    return line.resize((width, height), PIL.Image.Resampling.NEAREST)


def bar(share: float, width: int, height: int, colour: Colour, tick: float | None = None) -> Image:
    """Filled up to `share`, with a mark to compare it with at `tick`."""
    block = blank(width, height + 6)
    block.paste(LINE, (0, 3, width, height + 3))
    block.paste(colour, (0, 3, round(share * width), height + 3))
    if tick is not None:
        left = round(tick * (width - 2))
        block.paste(INK, (left, 0, left + 2, block.height))
    return block
