"""A form of labelled fields, which stores what is typed and shows each error under its field."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from nicegui import ui

from gyropt.app.fields import Field
from gyropt.core import InputError

type Entries = dict[str, str]
"""The text in a form's fields, by option name."""


class InvalidFieldsError(InputError):
    """The errors of one or more fields, by option name."""

    def __init__(self, errors: dict[str, InputError]) -> None:
        super().__init__("Some entries need correcting.", field=list(errors))
        self.errors = errors


@dataclass(frozen=True)
class _FormRow:
    element: ui.element
    control: Any
    error_label: ui.label


class Form:
    """Rows for some of `fields`. Their text is kept in `entries`, which outlives a reload."""

    def __init__(
        self,
        fields: Mapping[str, Field],
        entries: Entries,
        on_change: Callable[[], object] = lambda: None,
    ) -> None:
        self._fields, self.entries, self._on_change = fields, entries, on_change
        self._rows: dict[str, _FormRow] = {}

    def add_fields(self, *names: str) -> None:
        """Add a row for each name to the current container."""
        for name in names:
            self._add_row(name, self._fields[name])

    def add_expansion(self, title: str, *names: str) -> None:
        """Add rows in a collapsible section, which starts open if one of them has text."""
        with ui.expansion(title, value=any(map(self.entries.get, names))):
            self.add_fields(*names)

    def set_visible_fields(self, names: Collection[str]) -> None:
        """Hide every other row. `read_values` ignores hidden rows."""
        for name, row in self._rows.items():
            row.element.visible = name in names

    def extend_menu(self, name: str, choices: dict[str, str]) -> None:
        """Offer `choices` beside the field's own. The current selection is kept."""
        selected = self.entries.get(name, "")
        menu = self._fields[name].menu | choices
        self._rows[name].control.set_options(menu | {selected: menu.get(selected, selected)})

    def set_values(self, values: Mapping[str, Any]) -> None:
        """Write `values` into their fields, and call `on_change` once."""
        for name, value in values.items():
            row, text = self._rows[name], self._fields[name].format_value(value)
            if text not in getattr(row.control, "options", [text]):
                text = ""  # a menu represents its default as ""
            self.entries[name] = row.control.value = text
            if text:
                _expand_ancestors(row.element)
        self._on_change()

    def read_values(self) -> dict[str, Any]:
        """Return the value of each visible, non-empty field, or raise InvalidFieldsError."""
        values, errors = {}, {}
        for name, row in self._rows.items():
            if row.element.visible and (text := self.entries.get(name, "").strip()):
                try:
                    values[name] = self._fields[name].parse_text(text)
                except InputError as error:
                    errors[name] = error
        if errors:
            raise InvalidFieldsError(errors)
        return values

    def mark_error(self, error: InputError) -> bool:
        """Mark the rows of `error.fields`, and return whether one of them shows its message."""
        if isinstance(error, InvalidFieldsError):
            messages = {name: field_error.message for name, field_error in error.errors.items()}
        else:
            messages = dict.fromkeys(error.fields, error.message if len(error.fields) == 1 else "")
        is_message_shown = False
        for name, row in self._rows.items():
            if name in messages and row.element.visible:
                row.error_label.text = messages[name]
                row.element.classes("invalid")
                _expand_ancestors(row.element)
                is_message_shown |= bool(messages[name])
        return is_message_shown

    def clear_errors(self) -> None:
        for row in self._rows.values():
            row.error_label.text = ""
            row.element.classes(remove="invalid")

    def _add_row(self, name: str, field: Field) -> None:
        def handle_change() -> None:
            text = control.value or ""
            parsed_label.text = _format_parsed_value(field, text)
            if text != self.entries.get(name, ""):
                self.entries[name] = text
                self._on_change()

        option, text = field.option, self.entries.get(name, "")
        with ui.element().classes("field") as element:
            ui.label(option.label)
            control = _add_control(field, text)
            control.on_value_change(handle_change).props["aria-label"] = option.label
            if option.unit:
                ui.label(option.unit_label.replace("2", "²")).classes("unit")
            parsed_label = ui.label(_format_parsed_value(field, text)).classes("parsed-value")
            error_label = ui.label().classes("error").props("role=alert")
            if field.is_help_shown:
                ui.label(option.help).classes("help")
        self._rows[name] = _FormRow(element, control, error_label)


def read_forms(*forms: Form) -> list[dict[str, Any]]:
    """Return each form's values, or raise one InvalidFieldsError for the errors of all of them."""
    values = []
    errors: dict[str, InputError] = {}
    for form in forms:
        try:
            values.append(form.read_values())
        except InvalidFieldsError as error:
            errors |= error.errors
    if errors:
        raise InvalidFieldsError(errors)
    return values


def _add_control(field: Field, text: str) -> Any:
    if field.buttons:
        toggle = ui.toggle(field.buttons, value=text if text in field.buttons else None)
        return toggle.props("spread role=group")
    if field.menu:
        return ui.select(field.menu | {text: field.menu.get(text, text)}, value=text)
    placeholder = field.placeholder or field.format_value(field.option.default)
    return ui.input(value=text, placeholder=placeholder or None)


def _format_parsed_value(field: Field, text: str) -> str:
    """Return how `text` was parsed, such as "= 0.09 mm", or "" if that only repeats it."""
    option = field.option
    try:
        normalized = field.format_value(option.parse(text)) if option.unit else text
    except InputError:
        return ""
    return "" if normalized == text.strip() else f"= {normalized} {option.unit_label}"


def _expand_ancestors(element: ui.element) -> None:
    for ancestor in element.ancestors():
        if isinstance(ancestor, ui.expansion):
            ancestor.open()
