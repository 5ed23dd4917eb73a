"""What the benchmarks share: where data lies, how time is taken, and a row of the table."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ("pbc", "brain_mri", "knee_oa", "busi", "lung_ct", "chest_xray", "mias")
SCRATCH = Path(os.environ.get("CASEKIN_SCRATCH") or Path(__file__).resolve().parents[1] / "build")


@dataclass(frozen=True)
class Row:
    """One path beside its peer. Both figures are costs, so the ratio is peer / ours."""

    path: str
    ours: float
    peer: float
    peer_name: str
    unit: str = "s"
    target: float | None = None

    def __str__(self):
        ratio = self.peer / self.ours
        verdict = ""
        if self.target:
            verdict = f"{self.target:.3g}x" + ("" if ratio >= self.target else ", missed")
        return (
            f"| {self.path} | {_figure(self.ours)} {self.unit} | {self.peer_name} "
            f"| {_figure(self.peer)} {self.unit} | {ratio:.2f}x | {verdict} |"
        )


def _figure(cost):
    return f"{cost:,.0f}" if cost >= 100 else f"{cost:.3g}"


def side_by_side(*calls, rounds=3):
    """The best time of each call in seconds. They take turns, so that noise falls on all."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for position, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[position] = min(best[position], time.perf_counter() - start)
    return best
