"""The measured figures, and their medians."""

import statistics
from dataclasses import dataclass, field

QSM, OPENSM = "qsm", "OpenSM"
Figures = dict[str, float]


@dataclass(frozen=True)
class Figure:
    title: str
    decimals: int

    def format(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}"


FIGURES = {
    "seconds": Figure("seconds", 3),
    "smps": Figure("SMPs", 0),
    "peak_mb": Figure("MB at peak", 0),
    "busiest_link": Figure("routes on the busiest link", 0),
    "credit_loop": Figure("credit loops", 0),
    "broken": Figure("broken routes between hosts", 0),
    "cpu_us": Figure("µs of CPU a query", 1),
}
TITLES = {"bringup": "Bring-up", "failover": "Failover", "handover": "Handover",
          "link": "A cut cable", "degrade": "3% of cables cut", "paths": "Path queries"}


@dataclass
class Results:
    repeats: int
    load_at_start: float
    hosts: dict[str, int] = field(default_factory=dict)  # Of each fabric.
    failures: list[str] = field(default_factory=list)
    # By scenario and figure, and then by fabric and manager.
    samples: dict[tuple[str, str], dict[tuple[str, str], list[float]]] = field(default_factory=dict)

    def add(self, fabric: str, scenario: str, manager: str, figures: Figures) -> None:
        for figure, value in figures.items():
            series = self.samples.setdefault((scenario, figure), {})
            series.setdefault((fabric, manager), []).append(value)

    def values(self, scenario: str, figure: str, fabric: str, manager: str) -> list[float]:
        return self.samples[scenario, figure].get((fabric, manager), [])

    def median(self, scenario: str, figure: str, fabric: str, manager: str) -> float | None:
        values = self.values(scenario, figure, fabric, manager)
        return statistics.median(values) if values else None
