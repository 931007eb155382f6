"""The modes in which a part is loaded, and how a load case is named."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from gyropt.core.errors import InputError

COMPRESSION, SHEAR, TORSION = STANDARD_MODES = "compression", "shear", "torsion"
CUSTOM = "custom"

type LoadSource = str | PathLike[str] | Mapping[str, Any]
"""The name of a standard mode, the path of a load-case file, or the contents of such a file."""


def parse_load_mode(load: LoadSource) -> str:
    """Return the standard mode that `load` names, or `CUSTOM` for a file or its contents."""
    if not isinstance(load, str) or load.strip().lower().endswith(".toml"):
        return CUSTOM
    if (mode := load.strip().lower()) not in STANDARD_MODES:
        raise InputError(
            f"load must be {', '.join(STANDARD_MODES)} or a .toml file, got {load!r}.", field="load"
        )
    return mode
