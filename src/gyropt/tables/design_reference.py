"""The design that made a tested device, as the cells that its row keeps.

`design` writes them under one key of its JSON document, so a row never needs the part's files.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from gyropt.core import (
    ARCHITECTURE,
    DENSITY,
    DEVICE,
    ELASTICITIES,
    LOAD_MODE,
    MODE_COLUMNS,
    PART_ID,
    InputError,
    Result,
    list_simulation_columns,
    mark_input,
    parse_load_mode,
    translate_os_errors,
)

REFERENCE_KEY, MODES_KEY = "part_reference", "modes"
_DOCUMENT_NAME = "candidates.json"
_MAX_DOCUMENT_BYTES = 20_000_000  # that of 100 candidates has under 1 MB

type DesignSource = str | PathLike[str] | Result
"""The output directory of `design`, its candidates.json, or the `Design` itself."""


@dataclass(frozen=True)
class DesignReference:
    """The selected candidate of a part's design.

    Attributes
    ----------
    name
        That of the design's directory, or else the part's hash.
    cells
        By column: the part's hash, the settings, and the materials that were simulated.
    modes
        For each standard load mode in which it was rated, the cells of that simulation.
    """

    name: str
    cells: Mapping[str, Any]
    modes: Mapping[str, Mapping[str, float]]

    @classmethod
    def read(cls, design: DesignSource) -> Self:
        """Return the reference in `design`, or raise InputError if it is not that of a part."""
        document: object
        if isinstance(design, Result):
            name, location, document = "", "The design", design.to_dict()
        else:
            path = Path(design, _DOCUMENT_NAME) if Path(design).is_dir() else Path(design)
            name = path.absolute().parent.name if path.name == _DOCUMENT_NAME else path.stem
            location, document = str(path), _read_document(path)
        if not isinstance(document, dict) or "candidates" not in document:
            problem = f"{location} is not the result of a design."
            raise InputError(problem, f"Give its directory or its {_DOCUMENT_NAME}.", "design")
        if not isinstance(cells := document.get(REFERENCE_KEY), dict):
            raise InputError(
                f"{location} describes no part: it is of a coupon, or from an earlier version.",
                "Run the design again with the part's shape, and its settings fixed as printed.",
                "design",
            )
        cells = {column: cell for column, cell in cells.items() if cell is not None}
        modes = cells.pop(MODES_KEY, None)
        if not (isinstance(modes, dict) and _is_complete(cells, modes)):
            problem = f"{location} is damaged: its {REFERENCE_KEY} is incomplete."
            raise InputError(problem, "Run the design again.", "design")
        return cls(name or cells[PART_ID], cells, modes)

    def select_mode(self, load: str | None) -> str:
        """Return the standard mode that `load` names, by default the design's only one."""
        mode = next(iter(self.modes), "") if load is None else parse_load_mode(load)
        if load is None and len(self.modes) > 1:
            problem = f"The design {self.name} is rated in {', '.join(self.modes)}."
            raise InputError(problem, "Say in which the test was.", "load")
        if mode not in MODE_COLUMNS:
            raise InputError(
                f"A device test is in one of {', '.join(MODE_COLUMNS)}, got "
                f"{load or 'a design that has only load-case files'}.",
                field="load",
            )
        if mode not in self.modes:
            raise InputError(
                f"The design {self.name} was not rated in {mode}.",
                "Run the design again with that load, and its settings fixed as printed.",
                ("load", "design"),
            )
        return mode

    def get_cells(self, mode: str) -> dict[str, Any]:
        """Return the cells of a row for a test in `mode`."""
        return {DEVICE: self.name, LOAD_MODE: mode, **self.cells, **self.modes[mode]}


def _read_document(path: Path) -> object:
    """Return the file's JSON document, or None if it holds none."""
    with translate_os_errors(path, "read"):
        content = (
            mark_input(path).read_bytes() if path.stat().st_size <= _MAX_DOCUMENT_BYTES else b""
        )
    try:
        return json.loads(content)
    except ValueError, RecursionError:
        return None


def _is_complete(cells: dict[str, Any], modes: dict[str, Any]) -> bool:
    def has_mode_cells(mode: str) -> bool:
        if mode not in MODE_COLUMNS or not isinstance(modes[mode], dict):
            return False
        divisors = [MODE_COLUMNS[mode].offset, *map(MODE_COLUMNS[mode].get_simulated, ELASTICITIES)]
        columns = [*divisors, *list_simulation_columns(mode)]
        values = [(cells | modes[mode]).get(name) for name in columns]
        return all(isinstance(value, int | float) for value in values) and all(
            0 < modes[mode].get(name, 0) < math.inf for name in divisors
        )

    return cells.keys() >= {PART_ID, ARCHITECTURE, DENSITY} and all(map(has_mode_cells, modes))
