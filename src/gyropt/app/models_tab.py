"""The Models tab: the cross-validated error of each model."""

from pathlib import Path

from nicegui import ui

from gyropt.app import widgets
from gyropt.app.jobs import JobRunner, ProgressBar
from gyropt.app.state import WindowState
from gyropt.core import ProgressCallback
from gyropt.evaluation import FOLD_FACTORIES, PROTOCOLS, Evaluation
from gyropt.models import DEFAULT_MODEL, MODELS, NETWORK_NAMES
from gyropt.report import format_evaluation_title, plot_model_parity, tabulate_model_ranking
from gyropt.tables import to_csv

_MODEL_GROUPS = {
    "The model that the other tabs use": [DEFAULT_MODEL],
    "The paper's neural networks": NETWORK_NAMES,
    "Baselines": [name for name in MODELS if name not in (DEFAULT_MODEL, *NETWORK_NAMES)],
}


class ModelsTab:
    """The controls and the results of the window's ModelComparison."""

    def __init__(self, window: WindowState) -> None:
        self._table, self._comparison = window.table, window.comparison
        with widgets.add_card("Models", "compare"):
            self._add_model_checkboxes()
        with ui.element().classes("results"):
            with widgets.add_card("Tests to hold out", "protocols"):
                self._add_protocol_radio()
                with widgets.add_button_row():
                    self._start_button = ui.button(
                        "Compare", icon="play_arrow", on_click=self._start_comparison
                    )
                self._progress_bar = ProgressBar(
                    self._comparison.worker, self._comparison.cancel_evaluation
                )
                self._error_label = widgets.add_error_label()
            self._results = ui.element().classes("results")
        self._comparison.changed.subscribe(self.refresh)

    def refresh(self) -> None:
        comparison = self._comparison
        self._start_button.enabled = not (comparison.is_running or self._table.validation_error)
        self._progress_bar.set_activity("Scoring" if comparison.is_running else "")
        self._error_label.text = comparison.error
        with self._results.clear():
            if comparison.evaluation:
                self._add_scores_card(comparison.evaluation)
                _add_parity_card(comparison.evaluation)

    def _start_comparison(self) -> None:
        self._comparison.start_evaluation(self._table.snapshot)

    def _add_model_checkboxes(self) -> None:
        def store_selection() -> None:
            self._comparison.model_names = [
                name for name, checkbox in checkboxes.items() if checkbox.value
            ]

        checkboxes = {}
        for group, names in _MODEL_GROUPS.items():
            ui.label(group).classes("group")
            for name in names:
                with ui.element().classes("model-choice"):
                    is_selected = name in self._comparison.model_names
                    checkboxes[name] = ui.checkbox(
                        name, value=is_selected, on_change=store_selection
                    )
                    widgets.add_hint(MODELS[name].description)

    def _add_protocol_radio(self) -> None:
        widgets.add_hint(
            "Each model is scored on tests that it was not shown: published ones and yours."
        )
        labels = {
            name: f"{PROTOCOLS[name].title}\n{PROTOCOLS[name].description}"
            for name in FOLD_FACTORIES
        }
        ui.radio(labels).props("dense").bind_value(self._comparison, "protocol")

    def _add_scores_card(self, evaluation: Evaluation) -> None:
        if self._comparison.snapshot is not self._table.snapshot or self._table.read_error:
            widgets.add_notes(["Your tests have changed since these scores. Compare again."])
        with widgets.add_card("Scores", "scores"):
            widgets.add_hint(f"{format_evaluation_title(evaluation)}. Lowest median error first.")
            widgets.TextTableView(*tabulate_model_ranking(evaluation))
            widgets.add_notes(evaluation.notes)
            with widgets.add_button_row():
                widgets.add_download_button("All scores", lambda: evaluation, _save_scores)


def _add_parity_card(evaluation: Evaluation) -> None:
    async def draw_figure() -> None:
        widgets.mark_stale(figure)
        png = await runner.run_in_thread(plot_model_parity, evaluation, model_toggle.value)
        with widgets.reset_container(figure):
            widgets.add_image(png, "Predicted against measured")

    with widgets.add_card("Predicted against measured", "parity"):
        runner, names = JobRunner(), list(evaluation.scores["model"].unique())
        model_toggle = ui.toggle(
            names, value=names[0], on_change=lambda: runner.restart_job(draw_figure)
        )
        figure = widgets.add_stack()
    runner.restart_job(draw_figure)


def _save_scores(evaluation: Evaluation, directory: Path, _: ProgressCallback) -> Path:
    path = directory / "scores.csv"
    path.write_bytes(to_csv(evaluation.scores))
    return path
