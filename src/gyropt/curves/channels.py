"""Identification of a block's columns, and selection of the load and the travel among them.

A column's unit determines its quantity, in any language; its name can only exclude it. If two
different signals could be the load, or the travel, the user must choose one.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gyropt.core import CROSSHEAD, InputError, get_unit_factor, parse_number
from gyropt.curves.trace import estimate_noise
from gyropt.tabular import Block, Header

FORCE, STRESS, LENGTH, STRAIN = "N", "MPa", "mm", "mm/mm"
"""The quantities of a channel, each identified by the unit that its values are converted to."""
LOADS, TRAVELS = (FORCE, STRESS), (LENGTH, STRAIN)

STRESS_PATTERN = r"stress|spannung|contrainte|sigma|σ|応力|应力"
_STRAIN_PATTERN = r"strain|dehnung|stauchung|d[eé]forma|gerinim|\beps(ilon)?\b|ε|ひずみ|应变"
_EXCLUDED_PATTERN = (
    r"command|cmd|demand|desired|set.?point|\b(set|sp|ref(erence)?)\b|target|\bsoll|consigne|error"
    r"|limit|\b(max|min)(imum)?\b|peak|valley|\bat\b|\bbei\b|modul|true|wahre|plasti|transverse"
    r"|lateral|radial|quer|width|thickness|diameter|breite|dicke|durchmesser"
    r"|\b(cycles?|count|index|(?<!load.)points?)\b"
)
_DIC_PATTERN = r"\bdic\b|aramis"
_EXTENSOMETER_PATTERN = (
    r"e[xs]tens[oiôó]m|ekstans|compressom|deflectom|clip|strain ga|video|\bext\b|\bextenso\b"
    rf"|fein|伸び計|引伸计|{_DIC_PATTERN}"
)
_LVDT_PATTERN = "lvdt"  # also an actuator's sensor, so it is on the specimen only beside another
_CROSSHEAD_PATTERN = (
    r"cross.?head|x.?head|machine|stroke|actuator|piston|position|travers|kolben|corsa|nominal"
    r"|grip|separation|\((extension|displacement)\)|ストローク|行程"
)
_TRAVEL_PATTERN = (
    r"displ|\bdisp\b|travel|extension|elongat|deflect|compression|shorten|weg\b|verform|l[aä]ngen"
    rf"|d[eé]placement|desplaz|desloc|spostam|allong|allung|変位|位移|变形|{_STRAIN_PATTERN}"
)
_DIMENSIONLESS_UNITS = ("", "-", "1", "unitless", "dimensionless")
_MAX_STRESS_MPA, _MAX_STRAIN_PCT = 5000, 1000  # beyond these, the unit is Pa, psi or microstrain

_UNIT_CELL_COUNT = 3  # cells of a column that are checked for a unit
_ACTIVE_RANGE_SIGMAS = 15  # noise alone never spans so many of its standard deviations
_SAMPLED_ROWS = 200  # far apart, so that rounding errors look like white noise
_MIN_ROUNDING, _MAX_ROUNDING = 1e-5, 0.02  # of a channel's range
_SCALE_TOLERANCE = 0.005  # between two channels of one quantity that log the same signal

_ARGUMENT_NAMES = {LOADS: "load_column", TRAVELS: "travel_column"}


@dataclass(frozen=True)
class ChannelUnits:
    """The channels of one kind of test. In torsion, a torque is the force and an angle the length.

    Attributes
    ----------
    by_quantity
        The unit that each quantity is converted to. A missing quantity is not read.
    labels, selector_examples
        For messages, by `LOADS` and `TRAVELS`.
    """

    by_quantity: Mapping[str, str]
    labels: Mapping[tuple[str, str], str]
    selector_examples: Mapping[tuple[str, str], str]

    def classify_unit(self, unit: str, quantities: tuple[str, ...]) -> tuple[str | None, float]:
        """Return which of `quantities` has this unit, and the conversion factor."""
        quantities = tuple(quantity for quantity in quantities if quantity in self.by_quantity)
        for quantity in quantities:
            if factor := get_unit_factor(unit, self.by_quantity[quantity]):
                return quantity, factor
        return (STRAIN, 0.01) if STRAIN in quantities and get_unit_factor(unit, "%") else (None, 1)


AXIAL: ChannelUnits = ChannelUnits(
    {quantity: quantity for quantity in (*LOADS, *TRAVELS)},
    {LOADS: "force or stress", TRAVELS: "travel or strain"},
    {LOADS: "2:kN", TRAVELS: "1:mm"},
)
TORSIONAL = ChannelUnits(
    {FORCE: "N·m", LENGTH: "°"},
    {LOADS: "torque", TRAVELS: "angle"},
    {LOADS: "2:Nm", TRAVELS: "1:deg"},
)


@dataclass(frozen=True, eq=False)
class Channel:
    """A numeric column of an export.

    Attributes
    ----------
    column : int
        Its index in the sheet.
    header : Header
    quantity : str or None
        One of `LOADS` or `TRAVELS`, or None for any other column.
    values : ndarray of shape (row_count,)
        In the unit of `quantity`, or as written if that is None. NaN marks a gap.
    is_selected : bool
        Whether the user named this column.
    """

    column: int
    header: Header
    quantity: str | None
    values: np.ndarray = field(repr=False)
    is_selected: bool = False

    def __str__(self) -> str:
        name, unit = self.header.name, self.header.unit
        return " ".join(filter(None, [name, unit and f"({unit})"])) or f"column {self.column + 1}"

    @property
    def numbered_label(self) -> str:
        return f"{self.column + 1} = {self}"

    @cached_property
    def finite_values(self) -> np.ndarray:
        is_finite = np.isfinite(self.values)
        return self.values if is_finite.all() else self.values[is_finite]

    @cached_property
    def is_active(self) -> bool:
        """False for a disconnected sensor, which logs a constant or noise."""
        values = self.finite_values
        return bool(len(values) and np.ptp(values) > _ACTIVE_RANGE_SIGMAS * estimate_noise(values))


type _Signal = list[Channel]
"""The channels that come from one sensor, such as a force and its stress."""


@dataclass(frozen=True)
class Sensor:
    """The channels of one signal.

    Attributes
    ----------
    measured : Channel or None
        The force or the length.
    normalized : Channel or None
        The stress or the strain.
    strain_method : str
    conflicting_stress : Channel or None
        A second stress that is the same force over another area.
    """

    measured: Channel | None
    normalized: Channel | None
    strain_method: str = CROSSHEAD
    conflicting_stress: Channel | None = None

    def __str__(self) -> str:
        return str(self.measured or self.normalized)

    @property
    def is_used_as_logged(self) -> bool:
        """Whether the export's stress or strain is used: it is the only channel, or selected."""
        return bool(self.normalized and (self.normalized.is_selected or not self.measured))

    def infer_dimension(self, normalized: Channel | None = None) -> float | None:
        """Return the area or length that the machine divided by to obtain `normalized`."""
        normalized = normalized or self.normalized
        ratio = self.measured and normalized and fit_ratio(self.measured, normalized)
        return float(f"{abs(ratio):.6g}") if ratio else None

    def normalize_values(self, dimension: float | None) -> tuple[Channel, np.ndarray]:
        """Return the source channel, and the stress or strain for this area or length."""
        if self.measured and dimension and not self.is_used_as_logged:
            return self.measured, self.measured.values / dimension
        assert self.normalized, "SizeResolver raises for a missing dimension"
        return self.normalized, self.normalized.values


def read_channels(
    block: Block, load_column: str | None, travel_column: str | None, units: ChannelUnits
) -> list[Channel]:
    """Return a channel for each numeric column.

    `load_column` and `travel_column` select one by name or number: `Force`, `3:kN`.
    """
    channels = []
    has_load = any(units.classify_unit(header.unit, LOADS)[0] for header in block.headers.values())
    for column, header in block.headers.items():
        values, is_selected = block.values[:, column], False
        cell_unit = _read_cell_unit(block, column)
        header = Header(header.name, cell_unit or header.unit)
        candidates: tuple[str, ...] = (*LOADS, *TRAVELS)
        for selector, quantities in [(load_column, LOADS), (travel_column, TRAVELS)]:
            if (
                selector
                and (unit := _match_selector(selector, column, header, quantities, units))
                is not None
            ):
                header, candidates, is_selected = Header(header.name, unit), quantities, True
        quantity, factor = units.classify_unit(header.unit, candidates)
        if (
            STRAIN in candidates and STRAIN in units.by_quantity and cell_unit == "%"
        ):  # the values are fractions already
            header, quantity, factor = Header(header.name, "%"), STRAIN, 1
        elif not quantity and (unit := _infer_unit(header, values, has_load)):
            quantity, factor = units.classify_unit(unit, candidates)
            header = Header(header.name, f"taken as {unit}") if quantity else header
        if not is_selected and matches_name(header, _EXCLUDED_PATTERN):
            quantity = None
        converted = values if factor == 1 else values * factor
        channels.append(Channel(column, header, quantity, converted, is_selected))
    return channels


def matches_name(header: Header, pattern: str) -> bool:
    return bool(re.search(pattern, header.name.replace("_", " ").lower()))


def fit_ratio(numerator: Channel, denominator: Channel) -> float | None:
    """Return the ratio of two channels that are proportional but for an offset and rounding."""
    rows = np.flatnonzero(np.isfinite(numerator.values) & np.isfinite(denominator.values))
    rows = rows[:: len(rows) // _SAMPLED_ROWS + 1]
    x, y = denominator.values[rows], numerator.values[rows]
    if len(rows) < 3 or not np.ptp(x) or not np.ptp(y):
        return None
    x, y = x - x.mean(), y - y.mean()
    ratio = float(x @ y / (x @ x))
    residual = y - ratio * x
    rounding = min(2 * np.std(np.diff(residual)), _MAX_ROUNDING * np.ptp(y))
    return ratio if np.std(residual) < rounding + _MIN_ROUNDING * np.ptp(y) else None


def is_same_signal(a: Channel, b: Channel) -> bool:
    """Return whether two channels are proportional and, if of one quantity, equal in scale."""
    ratio = fit_ratio(a, b)
    if ratio is None:
        return False
    return a.quantity != b.quantity or abs(abs(ratio) - 1) <= _SCALE_TOLERANCE


def _match_selector(
    selector: str, column: int, header: Header, quantities: tuple[str, str], units: ChannelUnits
) -> str | None:
    """Return the column's unit if `selector` refers to this column; otherwise None."""
    name, colon, unit = (part.strip() for part in selector.rpartition(":"))
    if not colon or not (units.classify_unit(unit, quantities)[0] or get_unit_factor(unit, "%")):
        name, unit = selector.strip(), header.unit
    aliases = [str(column + 1), header.name, f"{header.name} ({header.unit})"]
    return unit if name.casefold() in map(str.casefold, aliases) else None


def _read_cell_unit(block: Block, column: int) -> str:
    """Return the unit that is written in a column's cells, or ""."""
    stride = len(block.rows) // _SAMPLED_ROWS + 1
    rows = block.rows[::stride][np.isfinite(block.values[::stride, column])]
    rows = rows[:: -(len(rows) // _UNIT_CELL_COUNT + 1)]
    numbers = [parse_number(block.sheet.get_cell(row, column), block.sheet.decimal) for row in rows]
    units = {number[1] for number in numbers if number} - {""}
    if len(units) > 1:
        raise InputError(
            f"Column {column + 1} mixes the units {' and '.join(sorted(units))}.", "Use only one."
        )
    return "".join(units)


def _infer_unit(header: Header, values: np.ndarray, has_load: bool) -> str | None:
    """Return the implied unit of a strain or a stress. A force could be in N or kN, so has none."""
    is_strain = header.unit in _DIMENSIONLESS_UNITS and matches_name(header, _STRAIN_PATTERN)
    is_stress = not (header.unit or has_load) and matches_name(header, STRESS_PATTERN)
    if not (is_strain or is_stress):
        return None
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    if is_strain:
        # Compressive strain cannot exceed 1, so a larger range is in per cent.
        return STRAIN if span <= 1 else "%" if span <= _MAX_STRAIN_PCT else None
    return STRESS if span <= _MAX_STRESS_MPA else None


def select_load_sensor(
    channels: list[Channel], selector: str | None, units: ChannelUnits
) -> Sensor:
    """Return the load sensor, or raise InputError if there is not exactly one."""
    signals = _group_signals(channels, LOADS, selector)
    # Beside a force, a stress that is not proportional to it is unrelated, such as an oil pressure.
    force_signals = [signal for signal in signals if _find_channel(signal, FORCE)]
    signal = _select_single_signal(force_signals or signals, LOADS, channels, units)
    force, stress = _find_channel(signal, FORCE), _find_channel(signal, STRESS)
    others = (other[0] for other in signals if other is not signal)
    conflicting = next((other for other in others if force and fit_ratio(force, other)), None)
    return Sensor(force, stress, conflicting_stress=conflicting)


def select_travel_sensors(
    channels: list[Channel], selector: str | None, units: ChannelUnits
) -> list[Sensor]:
    """Return a gauge on the specimen, if any, and then the crosshead, which includes the rig."""
    signals = _group_signals(channels, TRAVELS, selector)
    gauges = _filter_by_name(signals, _EXTENSOMETER_PATTERN)
    if len(signals) > 1:
        gauges = gauges or _infer_gauges(signals)
    others = [signal for signal in signals if signal not in gauges]
    crossheads = _filter_by_name(others, f"{_CROSSHEAD_PATTERN}|{_TRAVEL_PATTERN}") or others
    if not gauges:
        crosshead = _select_single_signal(crossheads, TRAVELS, channels, units)
        return [_build_travel_sensor(crosshead, CROSSHEAD)]
    gauge = _select_single_signal(gauges, TRAVELS, channels, units)
    method = "dic" if _filter_by_name([gauge], _DIC_PATTERN) else "extensometer"
    sensors = [_build_travel_sensor(gauge, method)]
    if len(crossheads) == 1:
        sensors.append(_build_travel_sensor(crossheads[0], CROSSHEAD))
    return sensors


def _infer_gauges(signals: list[_Signal]) -> list[_Signal]:
    """Return the LVDTs, else the independent strains, else the travels beside a named crosshead."""
    crossheads = _filter_by_name(signals, _CROSSHEAD_PATTERN)
    others = [signal for signal in signals if signal not in crossheads]
    independent_strains = [
        signal
        for signal in _filter_by_name(others, _STRAIN_PATTERN)
        if len(signal) == 1 and signal[0].quantity == STRAIN
        if not any(fit_ratio(signal[0], other[0]) for other in signals if other is not signal)
    ]
    travels = _filter_by_name(others, _TRAVEL_PATTERN) if crossheads else []
    return _filter_by_name(others, _LVDT_PATTERN) or independent_strains or travels


def _group_signals(
    channels: list[Channel], quantities: tuple[str, str], selector: str | None
) -> list[_Signal]:
    """Return the active channels of two quantities, grouped by the signal that they come from."""
    if selector and not any(c.is_selected and c.quantity in (None, *quantities) for c in channels):
        raise InputError(
            f"{selector!r} is none of the columns: {_format_channels(channels)}.",
            "Give one's name or number.",
            _ARGUMENT_NAMES[quantities],
        )
    matching = [channel for channel in channels if channel.quantity in quantities]
    candidates = [channel for channel in matching if channel.is_selected or not selector]
    signals: list[_Signal] = []
    for channel in [c for c in candidates if c.is_active] or candidates:
        if signal := next((s for s in signals if all(is_same_signal(channel, c) for c in s)), None):
            signal.append(channel)
        else:
            signals.append([channel])
    if selector:  # the force behind a selected stress gives its area
        measured = [channel for channel in matching if channel.quantity == quantities[0]]
        for signal in signals:
            signal += [channel for channel in measured if is_same_signal(channel, signal[0])]
    return signals


def _select_single_signal(
    signals: list[_Signal],
    quantities: tuple[str, str],
    channels: list[Channel],
    units: ChannelUnits,
) -> _Signal:
    if len(signals) == 1:
        return signals[0]
    if signals:
        candidates = _format_channels([channel for signal in signals for channel in signal])
        raise InputError(
            f"Several columns could be the {units.labels[quantities]}: {candidates}.",
            "Choose one by name or number.",
            _ARGUMENT_NAMES[quantities],
        )
    missing = [
        pair
        for pair in (LOADS, TRAVELS)
        if pair == quantities or not any(channel.quantity in pair for channel in channels)
    ]
    raise InputError(
        f"No column is known to be the {units.labels[quantities]}. "
        f"The columns are {_format_channels(channels)}.",
        "Choose by name or number, adding the unit if the file gives none, as in "
        f"{' and '.join(units.selector_examples[pair] for pair in missing)}.",
        [_ARGUMENT_NAMES[pair] for pair in missing],
    )


def _build_travel_sensor(signal: _Signal, strain_method: str) -> Sensor:
    return Sensor(_find_channel(signal, LENGTH), _find_channel(signal, STRAIN), strain_method)


def _find_channel(signal: _Signal, quantity: str) -> Channel | None:
    return next((channel for channel in signal if channel.quantity == quantity), None)


def _filter_by_name(signals: list[_Signal], pattern: str) -> list[_Signal]:
    return [signal for signal in signals if any(matches_name(c.header, pattern) for c in signal)]


def _format_channels(channels: list[Channel]) -> str:
    return ", ".join(channel.numbered_label for channel in channels)
