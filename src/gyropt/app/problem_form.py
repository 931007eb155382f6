"""The form for a design problem: the target, the lattice type and the machine's limits."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from gyropt import options
from gyropt.app import widgets
from gyropt.app.fields import PROBLEM_FIELDS, build_choices
from gyropt.app.form import Entries, Form
from gyropt.app.state import SharedTable
from gyropt.app.store import Snapshot
from gyropt.core import (
    ARCHITECTURE,
    CELL,
    CONDITION,
    DENSITY,
    LAB,
    MATERIAL,
    PORE,
    PROCESS,
    STRAIN_METHOD,
    SURFACE,
)
from gyropt.models import get_conditions
from gyropt.optimization import Limits, Target
from gyropt.physics import Laser

LATTICE_LIMIT_NAMES = (ARCHITECTURE, PORE, DENSITY, CELL)
MARGIN_NAMES = tuple(option.name for option in options.TARGET_MARGINS)
_TARGET_NAMES = tuple(option.name for option in (*options.LATTICE_TARGETS, *options.PART_TARGETS))
_CONTEXT_NAMES = (SURFACE, MATERIAL, CONDITION, STRAIN_METHOD)
_DEFAULT_CONDITIONS = ("as built", "stress-relieved", "HIP")


@dataclass(frozen=True)
class SearchRequest:
    """The values of a ProblemForm, with the tests and the lab that they are to be searched for."""

    values: dict[str, Any]
    snapshot: Snapshot
    lab: str

    @property
    def target(self) -> Target:
        return self._build_dataclass(Target)

    def build_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that `design` and `plan` share. This may fit the model."""
        return {name: self.values[name] for name in _CONTEXT_NAMES if name in self.values} | {
            ARCHITECTURE: self.values.get(ARCHITECTURE),
            "limits": self._build_dataclass(Limits),
            "using": self.snapshot.fit_predictor(self.lab, self._build_dataclass(Laser)),
        }

    def _build_dataclass[T: (Target, Limits, Laser)](self, cls: type[T]) -> T:
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in self.values.items() if name in names})


class ProblemForm(Form):
    """The fields that the Design and Part tabs share. Each tab adds its own targets."""

    def __init__(self, entries: Entries, on_change: Callable[[], object]) -> None:
        super().__init__(PROBLEM_FIELDS, entries, on_change)
        self._table_state: tuple[Snapshot, str, str] | None = None

    @property
    def has_target(self) -> bool:
        return any(self.entries.get(name, "").strip() for name in _TARGET_NAMES)

    def add_limits_card(self) -> None:
        with widgets.add_card("Lattice", "limits"):
            self.add_fields(*LATTICE_LIMIT_NAMES)
            self.add_expansion("Surface, alloy and condition", *_CONTEXT_NAMES)
            widgets.add_heading("Machine")
            self.add_fields(*PROCESS)
            widgets.add_hint(
                "One value fixes a setting. “0.5 to 0.8” and “at most 0.8” bound it. "
                "An empty box keeps it in the tested range."
            )
            self.add_expansion("Printability screen", "min_wall_mm", "spot_mm", "absorptivity")

    def sync_with_table(self, table: SharedTable, lab: str) -> bool:
        """Offer the conditions of `lab`, and return whether the tests or the lab have changed."""
        table_state = (table.snapshot, table.read_error, lab)
        if table_state == self._table_state:
            return False
        self._table_state, rows = table_state, table.snapshot.rows
        lab_conditions = get_conditions(rows[rows[LAB] == lab])
        self.extend_menu(CONDITION, build_choices([*lab_conditions, *_DEFAULT_CONDITIONS]))
        return True
