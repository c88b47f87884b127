"""Draws the edges between the rows of a block: each result runs down a lane to its last use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .markup import Markup, tag

DOT_Y, LANE_WIDTH, MAX_WIDTH, MARGIN = 13, 13, 170, 12


@dataclass
class Junction:
    """One row: the lane of its dot, those that feed it, those that pass by, and whether it is used."""

    lane: int
    feeding: list[int]
    passing: list[int]
    is_used: bool


class Lanes:
    def __init__(self, sources: Sequence[set[int]]) -> None:
        """`sources[row]` has the earlier rows whose results that row reads."""
        last_use = {source: row for row, read in enumerate(sources) for source in read}
        held: dict[int, int] = {}
        self._junctions = []
        for row, read in enumerate(sources):
            feeding = sorted(held[source] for source in read)
            held = {source: lane for source, lane in held.items() if last_use[source] > row}
            passing = sorted(held.values())
            lane = min(set(range(len(passing) + 1)).difference(passing))
            self._junctions.append(Junction(lane, feeding, passing, row in last_use))
            if row in last_use:
                held[row] = lane
        widest = max(junction.lane for junction in self._junctions)
        self._step = min(LANE_WIDTH, MAX_WIDTH / max(widest, 1))
        self._width = self._x(widest) + MARGIN

    def _x(self, lane: int) -> float:
        return round(MARGIN + lane * self._step, 1)

    def row(self, row: int) -> Markup:
        junction = self._junctions[row]
        x = self._x(junction.lane)
        curves = [f"M{self._x(lane)} 0Q{self._x(lane)} {DOT_Y} {x} {DOT_Y}" for lane in junction.feeding]
        return self._gutter(
            junction, DOT_Y, tag("path", d="".join(curves)), tag("circle", cx=x, cy=DOT_Y, r=4)
        )

    def below(self, row: int) -> Markup:
        """The lanes that run beside a row's unfolded blocks."""
        return self._gutter(self._junctions[row], 0)

    def _gutter(self, junction: Junction, result_y: int, *marks: Markup) -> Markup:
        """Lanes run to the bottom, wherever wrapped text and nested blocks put that."""
        starts = [(lane, 0) for lane in junction.passing] + [(junction.lane, result_y)] * junction.is_used
        lines = [tag("line", x1=self._x(lane), x2=self._x(lane), y1=y, y2="100%") for lane, y in starts]
        return tag("div", tag("svg", *lines, *marks), kind="gutter", style=f"width:{self._width}px")
