"""The results as an SVG: a panel for each figure, against the number of hosts, on log scales."""

import math
from collections.abc import Iterable

from results import FIGURES, OPENSM, QSM, TITLES, Results

COLOURS = {QSM: "#0072b2", OPENSM: "#d55e00"}
COLUMNS, WIDTH, HEIGHT, LEGEND_HEIGHT = 3, 320, 220, 30
LEFT, RIGHT, TOP, BOTTOM = 70, 295, 35, 180  # The axes within a panel.


class Axis:
    """Spans whole powers of ten."""

    def __init__(self, values: Iterable[float], start: int, end: int) -> None:
        powers = [math.log10(value) for value in values]
        self.low = math.floor(min(powers))
        self.high = max(math.ceil(max(powers)), self.low + 1)
        self.start, self.end = start, end

    def place(self, value: float) -> float:
        fraction = (math.log10(value) - self.low) / (self.high - self.low)
        return round(self.start + fraction * (self.end - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self.place(10.0 ** power), f"{10.0 ** power:,.{max(-power, 0)}f}")
                for power in range(self.low, self.high + 1)]


def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{words}</text>'


def grid(across: Axis, up: Axis) -> list[str]:
    parts = [text((LEFT + RIGHT) / 2, BOTTOM + 30, "hosts")]
    for x, label in across.ticks():
        parts += [f'<path d="M{x} {TOP}V{BOTTOM}" stroke="#ddd"/>', text(x, BOTTOM + 15, label)]
    for y, label in up.ticks():
        parts += [f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#ddd"/>',
                  text(LEFT - 5, y + 4, label, "end")]
    return parts


def panel(results: Results, scenario: str, figure: str) -> list[str]:
    medians = {(fabric, manager): median for fabric, manager in results.samples[scenario, figure]
               if (median := results.median(scenario, figure, fabric, manager))}
    parts = [text(WIDTH / 2, 22, f"{TITLES[scenario]}: {FIGURES[figure].title}",
                  style='font-weight="bold"')]
    if not medians:
        return parts
    across, up = Axis(results.hosts.values(), LEFT, RIGHT), Axis(medians.values(), BOTTOM, TOP)
    parts += grid(across, up)
    for manager, radius in ((OPENSM, 4.5), (QSM, 3)):  # Both show where they are equal.
        points = {fabric: (across.place(results.hosts[fabric]), up.place(median))
                  for (fabric, owner), median in medians.items() if owner == manager}
        # Only fat trees are alike enough to be joined by a line.
        line = " ".join(f"{x},{y}" for x, y in sorted(
            point for fabric, point in points.items() if fabric.startswith("tree")))
        parts.append(f'<polyline points="{line}" fill="none" stroke="{COLOURS[manager]}"/>')
        parts += [f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{COLOURS[manager]}">'
                  f'<title>{manager} on {fabric}</title></circle>'
                  for fabric, (x, y) in points.items()]
    return parts


def plot(results: Results) -> str:
    panels = [panel(results, scenario, figure) for wanted in TITLES
              for scenario, figure in results.samples
              if scenario == wanted and figure not in ("credit_loop", "broken")]
    width, height = COLUMNS * WIDTH, LEGEND_HEIGHT + math.ceil(len(panels) / COLUMNS) * HEIGHT
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="11">',
             f'<rect width="{width}" height="{height}" fill="white"/>',
             text(width - 20, 20, "Medians, on ibsim. Lower is better.", "end")]
    for index, (manager, colour) in enumerate(COLOURS.items()):
        parts.append(text(20 + 70 * index, 20, f"● {manager}", "start",
                          f'fill="{colour}" font-size="14"'))
    for index, contents in enumerate(panels):
        row, column = divmod(index, COLUMNS)
        parts += [f'<g transform="translate({column * WIDTH} {LEGEND_HEIGHT + row * HEIGHT})">',
                  *contents, "</g>"]
    return "\n".join([*parts, "</svg>\n"])
