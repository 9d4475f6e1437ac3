"""Places boxes on a grid, from left to right.

A box's column is the longest way to it. An arrow that passes a column gets a cell of its own there, and bends only
between columns, so no arrow runs through a box.
"""

from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import accumulate, count
from operator import add

from odf_console.diagram.drawing import Arrow, Box, Drawing, Point

_GAP = 32
_LANE = 26
_PADDING, _HEADING = 16, 26
_LABELLED = (76, 84)
"""The least room for an event or a gateway with a label."""


def lay_out(drawing: Drawing, scope: str | None = None) -> Point:
    """Place the boxes in a scope, from (0, 0), and return the room that they take."""
    members = [box for box in drawing.boxes.values() if box.parent == scope]
    filled = [box for box in members if any(inner.parent == box.id for inner in drawing.boxes.values())]
    for box in filled:
        width, height = lay_out(drawing, box.id)
        box.width, box.height = width + 2 * _PADDING, height + _PADDING + _HEADING
    size = _Grid(members, drawing.arrows).place()
    for box in filled:
        _shift(drawing, box.id, box.x + _PADDING, box.y + _HEADING)
    return size


def _shift(drawing: Drawing, scope: str, right: float, down: float) -> None:
    for box in drawing.boxes.values():
        if box.parent == scope:
            box.x, box.y = box.x + right, box.y + down
            _shift(drawing, box.id, right, down)
    for arrow in drawing.arrows:
        if drawing.boxes[arrow.source].parent == scope:
            arrow.points = [(x + right, y + down) for x, y in arrow.points]


class _Grid:
    def __init__(self, members: list[Box], arrows: list[Arrow]) -> None:
        self._all = {box.id: box for box in members}
        self._boxes = [box for box in members if box.host not in self._all]
        self._riders = {box: [one for one in members if one.host == box.id] for box in self._boxes}
        self._owner = {one.id: box for box in self._boxes for one in (box, *self._riders[box])}
        self._arrows = [arrow for arrow in arrows if arrow.source in self._owner and arrow.target in self._owner]
        self._back = self._closing_loops()
        self._forward = [arrow for arrow in self._arrows if arrow not in self._back]
        self._column = self._columns()
        self._row: dict[Box, int] = {}
        self._lanes = defaultdict[Arrow, dict[int, int]](dict)
        """The row in which an arrow passes each column."""
        self._taken: set[tuple[int, int]] = set()

    def place(self) -> Point:
        if not self._boxes:
            return 0, 0
        columns = range(max(self._column.values()) + 1)
        for column in columns:
            self._fill(column)
        for arrow in self._back:
            self._lead_back(arrow)
        widths, heights = [0.0] * len(columns), [float(_LANE)] * (max(row for _, row in self._taken) + 1)
        for box in self._boxes:
            width, height = self._room(box)
            column, row = self._column[box], self._row[box]
            widths[column], heights[row] = max(widths[column], width + _GAP), max(heights[row], height + _LANE)
        captions = [self._room_for_captions(column) for column in columns]
        lefts, tops = [0, *accumulate(map(add, widths, captions))], [0, *accumulate(heights)]
        middles = [top + height / 2 for top, height in zip(tops, heights, strict=False)]
        for box in self._boxes:
            column = self._column[box]
            self._put(box, lefts[column + 1] - widths[column] / 2, middles[self._row[box]])
        for arrow in self._arrows:
            arrow.points = self._route(arrow, lefts, middles)
        return lefts[-1], tops[-1]

    def _ends(self, arrow: Arrow) -> tuple[Box, Box]:
        return self._owner[arrow.source], self._owner[arrow.target]

    def _closing_loops(self) -> list[Arrow]:
        leaving = defaultdict(list)
        for arrow in self._arrows:
            leaving[self._owner[arrow.source]].append(arrow)
        back, seen = [], set()
        for root in sorted(self._boxes, key=lambda box: box.figure != "start"):
            way = {} if root in seen else {root: iter(leaving[root])}
            while way:
                seen.add(box := next(reversed(way)))
                if (following := next(way[box], None)) is None:
                    del way[box]
                elif (target := self._owner[following.target]) in way:
                    back.append(following)
                elif target not in seen:
                    way[target] = iter(leaving[target])
        return back

    def _columns(self) -> dict[Box, int]:
        before: dict[Box, dict[Box, int]] = {box: {} for box in self._boxes}
        for arrow in self._forward:
            source, target = self._ends(arrow)
            before[target][source] = 0 if arrow.down else 1
        columns: dict[Box, int] = {}
        for box in TopologicalSorter(before).static_order():
            columns[box] = max((columns[source] + step for source, step in before[box].items()), default=0)
        return columns

    def _fill(self, column: int) -> None:
        """Everything wants to stay in the row that it comes from. Who comes second moves down."""
        wishes: dict[Box | Arrow, tuple[int, int]] = {}
        for place, arrow in enumerate(self._forward):
            source, target = self._ends(arrow)
            if self._column[source] < column <= self._column[target]:
                first = self._row[source] + (arrow.aside or arrow.source != source.id)
                wish = (self._lanes[arrow].get(column - 1, first), place)
                item = target if column == self._column[target] else arrow
                wishes[item] = min(wish, wishes.get(item, wish))
        if column == 0:
            wishes = {box: (0, box.figure != "start") for box in self._boxes if self._column[box] == 0}
        for source, target in (self._ends(arrow) for arrow in self._forward if arrow.down):
            if source in wishes:
                wishes[target] = wishes[source]
        row = -1
        for item in sorted(wishes, key=wishes.__getitem__):
            row = max(row + 1, wishes[item][0])
            self._taken.add((column, row))
            if isinstance(item, Box):
                self._row[item] = row
            else:
                self._lanes[item][column] = row

    def _lead_back(self, arrow: Arrow) -> None:
        source, target = self._ends(arrow)
        columns = range(self._column[source], self._column[target] - 1, -1)
        row = next(row for row in count(self._row[source]) if not any((one, row) in self._taken for one in columns))
        self._lanes[arrow] = dict.fromkeys(columns, row)
        self._taken.update((column, row) for column in columns)

    def _room(self, box: Box) -> Point:
        if box.figure not in ("task", "scope"):
            return _LABELLED if box.label else (box.width, box.height)
        box.width = max(box.width, 40 * len(self._riders[box]))
        return box.width, box.height + (2 * (20 + 14 * len(self._riders[box])) if self._riders[box] else 0)

    def _room_for_captions(self, column: int) -> float:
        entering = [arrow for arrow in self._forward if self._column[self._owner[arrow.source]] == column - 1]
        return min(max((len(arrow.label) for arrow in entering), default=0) * 6, 96)

    def _put(self, box: Box, x: float, y: float) -> None:
        box.x, box.y = x - box.width / 2, y - box.height / 2
        for place, rider in enumerate(self._riders[box], 1):
            rider.x, rider.y = box.x + box.width - 40 * place + 4, box.y + box.height - rider.height / 2

    def _route(self, arrow: Arrow, lefts: list[float], middles: list[float]) -> list[Point]:
        (source, target), start = self._ends(arrow), self._all[arrow.source]
        if arrow.down:
            return [(source.centre[0], source.y + source.height), (source.centre[0], target.y)]
        if start is source:
            points = [(source.x + source.width, source.centre[1])]
        else:
            (x, _), bottom = start.centre, start.y + start.height
            points = [(x, bottom), (x, bottom + 14 * (self._riders[source].index(start) + 1))]
        lanes, column = self._lanes[arrow], self._column[target]
        if arrow in self._back:  # these bend a little off the others, so that the two can be told apart
            turns = [(lefts[self._column[source] + 1] - 6, lanes[column]), (lefts[column] + 6, self._row[target])]
        else:
            turns = [(lefts[one], row) for one, row in (*lanes.items(), (column, self._row[target]))]
        for x, row in turns:
            if middles[row] != points[-1][1]:
                points += [(x, points[-1][1]), (x, middles[row])]
        return [*points, (target.x, target.centre[1])]
