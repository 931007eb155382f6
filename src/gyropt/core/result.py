"""The base class of every call's result, which is also its command's JSON document."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

_DECIMALS = 10


class Result(ABC):
    """A result that serialises to JSON. A subclass implements `get_contents`."""

    @abstractmethod
    def get_contents(self) -> dict[str, Any]:
        """Return the document's members, which may hold DataFrames, arrays, paths and NaN."""

    def to_json(self) -> str:
        """Return strict JSON: NaN is null, an array a nested list, a DataFrame a row per line."""
        return "".join(self.iter_json())

    def iter_json(self) -> Iterator[str]:
        """Yield `to_json` in chunks, so that a long table's text is never all in memory."""
        for index, (key, value) in enumerate(self.get_contents().items()):
            yield f"{',' if index else '{'}\n  {json.dumps(key)}: "
            if hasattr(value, "columns") and not value.empty:
                yield from _iter_table_json(value)
            else:
                yield json.dumps(_to_builtin(value), indent=2, allow_nan=False).replace(
                    "\n", "\n  "
                )
        yield "\n}"

    def to_dict(self) -> dict[str, Any]:
        """Return the command's JSON document as built-in dicts, lists, numbers and strings."""
        return json.loads(self.to_json())


def _iter_table_json(table: Any) -> Iterator[str]:
    # Imported here, so that a document without a table does not load NumPy and orjson.
    from gyropt.core.row_blocks import format_floats, iter_row_blocks

    def format_cell(value: Any) -> bytes:
        return json.dumps(value if isinstance(value, str) else _to_builtin(value)).encode()

    members = (json.dumps(str(name)).replace("%", "%%") + ":%b" for name in table.columns)
    row_template = f"\n    {{{','.join(members)}}}".encode()
    blocks = iter_row_blocks(
        table, lambda values: format_floats(values.round(_DECIMALS)), format_cell
    )
    for index, rows in enumerate(blocks):
        yield "," if index else "["
        yield b",".join(map(row_template.__mod__, rows)).decode()
    yield "\n  ]"


def _to_builtin(value: Any) -> Any:
    """Convert `value` recursively to types that `json` serialises."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _to_builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_builtin(item) for item in value]
    if type(value).__name__ == "NAType":  # pandas' missing value
        return None
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "columns"):
        return _to_builtin(value.to_dict("records"))
    return _to_builtin(value.tolist()) if hasattr(value, "tolist") else value
