"""Textures with a bright or a dark spot, or none. Labels and outlines are made by construction."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from tests.drawing import save, write_table

WIDTH, HEIGHT, RADIUS = 160, 128, 10
SHADES = {"bright": 250, "dark": 30, "normal": None}


def spotted(label, seed):
    """The pixels, and the spot's x and y."""
    random = np.random.default_rng(seed)
    noise = gaussian_filter(random.normal(size=(HEIGHT, WIDTH)), random.uniform(1, 3, 2))
    pixels = np.uint8(128 + random.uniform(8, 20) * noise / noise.std())
    x, y = random.integers(20, (WIDTH - 20, HEIGHT - 20)).tolist()
    if SHADES[label]:
        pixels[disc(x, y)] = SHADES[label]
    return pixels, (x, y)


def disc(x, y):
    return np.hypot(np.arange(WIDTH) - x, np.arange(HEIGHT)[:, None] - y) <= RADIUS


def box_around(centre):
    return centre[0] - RADIUS, centre[1] - RADIUS, 2 * RADIUS, 2 * RADIUS


def is_on(box, centre):
    return np.hypot(box.x + box.width / 2 - centre[0], box.y + box.height / 2 - centre[1]) <= RADIUS


@dataclass(frozen=True)
class Spots:
    folder: Path
    images: Path
    labels: Path
    outlines: Path
    centres: dict
    """By the absolute path of each image that has a spot."""

    def path(self, number):
        return str(self.images / f"{number:02}.png")


def draw_spots(folder, count):
    """Image n is bright, dark or normal by n % 3. Images 0 and 3 are one patient's."""
    labels, circles, centres = [], [], {}
    for number in range(count):
        label, name = list(SHADES)[number % 3], f"images/{number:02}.png"
        pixels, (x, y) = spotted(label, number)
        save(folder / name, pixels)
        labels.append({"path": name, "patient": f"p{number * (number != 3)}", "label": label})
        if SHADES[label]:
            circles.append({"path": name, "x": x, "y": y, "radius": RADIUS})
            centres[str(folder / name)] = x, y
    tables = write_table(folder / "labels.csv", labels), write_table(folder / "spots.csv", circles)
    return Spots(folder, folder / "images", *tables, centres)
