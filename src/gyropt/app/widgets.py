"""Elements that the tabs share. Each `add_*` function adds one to the current container.

All of them show their content as text, never as markup.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from nicegui import ui

from gyropt.app import file_transfer
from gyropt.app.fields import format_note
from gyropt.app.jobs import JobRunner
from gyropt.app.middleware import MAX_UPLOAD_MB
from gyropt.core import ProgressCallback
from gyropt.report import to_png_uri


class TextTableView(ui.element, component="text_table.js"):
    """One of the report's text tables. On a phone, each row becomes a block.

    `optional_columns` are the indices of the columns that a narrow window hides. With
    `on_select`, the user can select one row, whose index it receives.
    """

    def __init__(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        *,
        optional_columns: Sequence[int] = (),
        on_select: Callable[[int], object] | None = None,
    ) -> None:
        super().__init__()
        self.props.update(
            header=list(header), rows=list(rows), optionalColumns=list(optional_columns)
        )
        if on_select:
            self.on("select", lambda event: is_stale(self) or on_select(event.args))


def add_card(title: str, css_class: str) -> ui.element:
    with ui.element("section").classes(f"card {css_class}") as section:
        add_heading(title)
    return section


def add_stack(css_class: str = "") -> ui.element:
    return ui.element().classes(f"stack {css_class}")


def add_button_row() -> ui.element:
    return ui.element().classes("buttons")


def add_heading(text: str) -> ui.label:
    return ui.label(text).classes("heading").props("role=heading aria-level=2")


def add_hint(text: str = "") -> ui.label:
    return ui.label(text).classes("muted")


def add_error_label(text: str = "") -> ui.label:
    return ui.label(text).classes("error").props("role=alert")


def add_notes(notes: Iterable[str]) -> None:
    for note in notes:
        ui.label(format_note(note)).classes("note")


def add_image(png: bytes, description: str) -> None:
    """Add an image that fits its card. On a phone, a tap enlarges it."""
    with ui.element("figure") as figure:
        ui.element("img").props.update({"src": to_png_uri(png), "alt": description})
    figure.on("click", js_handler="(e) => e.currentTarget.toggleAttribute('data-enlarged')")


def mark_stale(*elements: ui.element) -> None:
    """Grey out and disable elements that no longer match their inputs."""
    for element in elements:
        element.props("inert")


def mark_current(element: ui.element) -> ui.element:
    """Undo `mark_stale`, and return the element."""
    return element.props(remove="inert")


def is_stale(element: ui.element) -> bool:
    """Return whether to ignore an event: the browser may have sent it before `mark_stale`."""
    return any("inert" in ancestor.props for ancestor in element.ancestors(include_self=True))


def reset_container(element: ui.element) -> ui.element:
    """Empty a stale container and mark it current, to be filled again."""
    return mark_current(element.clear())


def add_download_button[T](
    label: str,
    get_subject: Callable[[], T],
    save_file: Callable[[T, Path, ProgressCallback], Path],
) -> ui.button:
    """Add a button that downloads a file about what `get_subject()` returns at the click.

    `save_file(subject, directory, progress)` writes the file, and returns its path.
    """

    async def download_file(subject: T) -> None:
        directory = file_transfer.create_staging_directory()
        path = await runner.run_in_thread(save_file, subject, directory, runner.report_progress)
        file_transfer.start_download(path)

    def handle_click() -> None:
        if not is_stale(button):
            subject = get_subject()
            runner.start_job(lambda: download_file(subject), f"Writing: {label}")

    button = ui.button(label, icon="download", on_click=handle_click).props("outline")
    runner = JobRunner()
    return button


def add_drop_zone(
    label: str, name: str, on_upload: Callable[[list[Path]], object], *, multiple: bool = True
) -> None:
    """Add an area, with the CSS class `drop-<name>`, to drop files on or to click."""

    async def handle_uploads(uploads: list[ui.upload.FileUpload]) -> None:
        error_label.text = ""
        on_upload([await file_transfer.save_upload(upload) for upload in uploads])

    def show_error() -> None:
        error_label.text = f"Nothing was uploaded. Give files, up to {MAX_UPLOAD_MB} MB at a time."

    with add_stack():
        zone = ui.upload(
            label=label,
            multiple=multiple,
            auto_upload=True,
            on_multi_upload=lambda event: handle_uploads(event.files),
            on_rejected=show_error,
        )
        error_label = add_error_label()
    # Quasar rejects a file that is still in its queue. The browser dequeues each request's files
    # when that request ends; `zone.reset()` would abort every request that awaits its response.
    dequeue = f"({{files}}) => files.forEach((file) => runMethod({zone.id}, 'removeFile', [file]))"
    zone.on("uploaded", js_handler=dequeue).on("failed", js_handler=dequeue)
    zone.props("flat no-thumbnails").classes(f"drop-{name}").on("failed", show_error, args=[])
