"""The page as a whole: its header, its tabs, its notices, and the web app that serves it."""

import math
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from nicegui import app, background_tasks, binding, ui

from gyropt import __version__
from gyropt.app import file_transfer, widgets
from gyropt.app.design_tab import DesignTab
from gyropt.app.jobs import JobRunner, stop_workers
from gyropt.app.middleware import AccessControlMiddleware
from gyropt.app.models_tab import ModelsTab
from gyropt.app.part_tab import PartTab
from gyropt.app.state import SharedTable, WindowState
from gyropt.app.tests_tab import MyTestsTab
from gyropt.core import LAB
from gyropt.report import BLUE, format_count, format_row_names

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="none" '
    f'stroke="{BLUE}" stroke-width="2.6" d="M0 5Q4-1 8 5T16 5M0 11Q4 5 8 11T16 11"/></svg>'
)
# The second click of a double-click would hit the next export, or the next row.
_IGNORE_DOUBLE_CLICKS = """<script>
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button:not(.repeatable)")) event.stopPropagation();
}, true);
</script>"""
_TIMEOUT_S = 60  # for a browser to connect, and for a busy server to answer a ping


def build_web_app(
    table: SharedTable, token: str, temporary_directory: Path
) -> AccessControlMiddleware:
    """Return the ASGI app. NiceGUI's state is global, so a process can call this only once."""
    file_transfer.set_root_directory(temporary_directory)
    # NiceGUI warns in the terminal after 10 ms, which any pause of a busy machine exceeds.
    binding.MAX_PROPAGATION_TIME = math.inf
    ui.input.default_props("dense outlined autocomplete=off")
    ui.select.default_props("dense outlined options-dense")
    ui.button.default_props("no-caps unelevated")
    ui.toggle.default_props("no-caps unelevated dense")
    ui.checkbox.default_props("dense")
    ui.expansion.default_props("dense")
    windows: dict[str | None, WindowState] = {}

    @ui.page("/", response_timeout=_TIMEOUT_S)
    async def build_page() -> None:
        ui.add_css(files(__package__).joinpath("style.css").read_text("utf_8"))
        ui.add_head_html(_IGNORE_DOUBLE_CLICKS)
        ui.colors(primary=BLUE)
        client = ui.context.client
        await client.connected()  # `tab_id` is known only after this
        if not client.has_socket_connection:  # a script fetched the page, and it has been pruned
            return
        await table.reload_snapshot()
        Page(windows.setdefault(client.tab_id, WindowState(table)))

    app.on_startup(lambda: background_tasks.create(table.poll_files()))
    app.on_shutdown(stop_workers)
    web_app = FastAPI(openapi_url=None)
    web_app.get(file_transfer.DOWNLOAD_ROUTE)(file_transfer.serve_download)
    ui.run_with(
        web_app,
        title="gyropt",
        favicon=_ICON,
        language="en-GB",
        tailwind=False,
        gzip_middleware_factory=None,
        reconnect_timeout=_TIMEOUT_S,
        show_welcome_message=False,
    )
    return AccessControlMiddleware(web_app, token)


class Page:
    """One window's elements. A tab is built on first use, and refreshed only while visible."""

    def __init__(self, window: WindowState) -> None:
        self._window = window
        self._tab_factories: dict[str, Callable[[], Any]] = {
            "Design": partial(DesignTab, window),
            "Part": partial(PartTab, window),
            "My tests": lambda: MyTestsTab(window, self._get_tab("Design").form),
            "Models": partial(ModelsTab, window),
        }
        self._tabs: dict[str, Any] = {}
        with ui.element("header"):
            ui.label("gyropt").classes("brand")
            with ui.tabs().props("no-caps") as self._tab_bar:
                for name in self._tab_factories:
                    ui.tab(name)
            self._tab_bar.value = window.tab_name
            self._tab_bar.on_value_change(self._handle_tab_change)
            self._lab_selector = _LabSelector(window, self._refresh)
        self._notices = _TableNotices(window)
        self._panels = {
            name: ui.element().classes(f"panel {name.lower().replace(' ', '-')}")
            for name in self._tab_factories
        }
        confirmation = ui.label().classes("confirmation").props("role=status")
        confirmation.bind_text_from(window, "confirmation").on("click", self._clear_confirmation)
        with ui.element("footer"):
            ui.label(
                f"gyropt {__version__}. Predictions guide trial builds. "
                "They do not qualify an implant."
            )
        self._show_current_panel()
        self._refresh()
        window.table.changed.subscribe(self._refresh)
        self._tab_bar.client.on_connect(self._refresh)

    def _get_tab(self, name: str) -> Any:
        if name not in self._tabs:
            with self._panels[name]:
                self._tabs[name] = self._tab_factories[name]()
        return self._tabs[name]

    def _handle_tab_change(self) -> None:
        self._window.tab_name = str(self._tab_bar.value)
        self._clear_confirmation()
        self._show_current_panel()
        self._get_tab(self._window.tab_name).refresh()

    def _show_current_panel(self) -> None:
        for name, panel in self._panels.items():
            panel.visible = name == self._window.tab_name

    def _clear_confirmation(self) -> None:
        self._window.confirmation = ""

    def _refresh(self) -> None:
        if not self._tab_bar.client.has_socket_connection:  # `on_connect` refreshes on its return
            return
        self._lab_selector.refresh()
        self._notices.refresh()
        self._get_tab(self._window.tab_name).refresh()


class _LabSelector:
    """The only control that sets the window's lab, for predictions and for every new row."""

    def __init__(self, window: WindowState, on_change: Callable[[], object]) -> None:
        self._window, self._on_change = window, on_change
        self._lab_before_edit = window.lab
        with ui.element().classes("lab"):
            self._summary = widgets.add_hint()
            self._input = ui.input("Lab", value=window.lab, on_change=self._apply_text)
            with self._input.add_slot("append"), ui.button(icon="arrow_drop_down") as button:
                self._menu = ui.menu()
        button.props("flat dense").props["aria-label"] = "Choose from the table"
        self._input.on("blur", self._finish_edit).on("keydown.enter", self._finish_edit)

    def refresh(self) -> None:
        snapshot = self._window.table.snapshot
        test_count = snapshot.test_counts[self._window.lab]
        self._summary.text = (
            f"Learnt from {format_count(test_count, 'test')} of its own"
            if test_count
            else "No tests yet, so it is predicted as a new lab"
        )
        with self._menu.clear():
            for name in snapshot.labs:
                ui.menu_item(name, partial(self._select_lab, name))
            widgets.add_hint("One machine, powder and test rig. Type a name for a new one.")

    def _apply_text(self) -> None:
        """Apply each keystroke, as the other inputs do.

        Applied on blur, the lab would redraw the page between a click's press and its release.
        """
        name = (self._input.value or "").strip() or self._lab_before_edit
        previous_lab, self._window.lab = self._window.lab, name
        if self._window.lab != previous_lab:
            self._on_change()

    def _finish_edit(self) -> None:
        self._input.value = self._lab_before_edit = self._window.lab

    def _select_lab(self, name: str) -> None:
        self._input.value = self._lab_before_edit = name


class _TableNotices:
    """Notices above every tab: an invalid table, rows with no lab, and rows removed externally."""

    def __init__(self, window: WindowState) -> None:
        self._window = window
        with widgets.add_stack("notices"):
            self._container, self._runner = widgets.add_stack(), JobRunner()

    def refresh(self) -> None:
        table = self._window.table
        with self._container.clear():
            if error := table.validation_error:
                message = f"Nothing can be predicted until the table is corrected. {error}"
                widgets.add_error_label(message)
            elif table.snapshot.indices_without_lab:
                self._add_missing_lab_prompt()
            if table.snapshot.restorations and not table.read_error:
                self._add_restore_prompt()

    def _add_missing_lab_prompt(self) -> None:
        window, lab = self._window, self._window.lab
        store, snapshot = window.table.store, window.table.snapshot
        indices = snapshot.indices_without_lab

        async def assign_lab() -> None:
            await window.update_table(store.edit_rows, indices, {LAB: lab}, snapshot)
            window.confirm_change(f"{format_count(len(indices))} filed.", [lab])

        with widgets.add_button_row().classes("note"):
            ui.label(
                f"{store.path.name} has {format_count(len(indices))} with no lab. Such rows "
                f"count as a lab of their own, “{snapshot.rows[LAB][indices[0]]}”."
            )
            button = ui.button(f"File them under {lab}").props("outline")
            button.on_click(lambda: self._runner.start_job(assign_lab))

    def _add_restore_prompt(self) -> None:
        window, start_job = self._window, self._runner.start_job
        store, snapshot = window.table.store, window.table.snapshot
        names = format_row_names([change.row for change in snapshot.restorations])

        async def restore_rows() -> None:
            await window.update_table(store.merge_changes, snapshot.restorations, snapshot)
            labs = window.table.snapshot.find_changed_labs(snapshot)
            window.confirm_change(f"Restored {names}.", labs)

        async def discard_rows() -> None:
            await window.update_table(store.discard_restorations)

        with widgets.add_button_row().classes("note removed-rows").props("role=status"):
            ui.label(
                f"Another program saved {store.path.name} without these rows or results: {names}."
            )
            ui.button("Restore", on_click=lambda: start_job(restore_rows)).props("outline")
            ui.button("Accept the removal", on_click=lambda: start_job(discard_rows)).props("flat")
