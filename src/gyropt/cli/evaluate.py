"""The commands that cross-validate models: `gyropt evaluate` and `reproduce`."""

from pathlib import Path
from typing import Annotated

import gyropt
from gyropt.cli import shared_flags as flags
from gyropt.cli.output import print_notes, print_table, show_progress
from gyropt.cli.parameters import Flag
from gyropt.core import Workers, validate_output_paths
from gyropt.models import DEFAULT_MODEL, LAB_MODEL_NAMES, MODEL_NAMES

_REPRODUCTION_TITLES = {
    "table5_fixed_split": "Table 5: RMSE on the fixed split, MPa",
    "table6_cross_validation": "Table 6: five-fold RMSE, MPa",
    "claims": "Comparisons on the same folds, and which way they fell",
    "validation_builds": "The paper's two validation builds: prediction in MPa / error",
}


def run_evaluate(
    *,
    protocol: Annotated[
        str | None, Flag(help="split, kfold or new-lab.", show_default="kfold")
    ] = None,
    against: Annotated[
        Path | None, Flag(metavar="FILE", help="Score these new builds instead.")
    ] = None,
    models: Annotated[
        list[str] | None,
        Flag(
            help=f"{', '.join(MODEL_NAMES)}, or all. Repeat it, or list several with commas.",
            show_default=DEFAULT_MODEL,
        ),
    ] = None,
    ensemble: flags.Ensemble = 1,
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    bundled: flags.Bundled = True,
    lab: flags.Lab = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
    out: Annotated[
        Path | None, Flag(metavar="DIR", help="Save scores, predictions and parity plots.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Score models on tests that they were not shown."""
    from gyropt.report import list_evaluation_files, tabulate_evaluation

    model_names = _parse_model_names(models or [DEFAULT_MODEL])
    if out:
        paths = [out / name for name in list_evaluation_files(model_names)]
        validate_output_paths(paths, overwrite=overwrite)
    data, against = flags.apply_table_flags(columns, encoding, data, against)
    with show_progress("Fitting") as progress:
        evaluation = gyropt.evaluate(
            model_names,
            protocol=protocol,
            against=against,
            data=data or (),
            bundled=bundled,
            lab=lab,
            ensemble=ensemble,
            seed=seed,
            workers=Workers(jobs, scheduler),
            progress=progress,
        )
    if out:
        gyropt.save_evaluation(evaluation, out, overwrite=overwrite)
    if as_json:
        print(evaluation.to_json())
    else:
        for table in tabulate_evaluation(evaluation):
            print_table(*table)
    print_notes(*evaluation.notes)
    if out:
        print_notes(f"Saved the scores, predictions and parity plots in {out}.")


def run_reproduce(
    *,
    out: Annotated[
        Path | None, Flag(metavar="DIR", help="Save the report, figures and tables here.")
    ] = None,
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    bundled: flags.Bundled = True,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Rerun the published study, and see which of its claims hold."""
    from gyropt.report import REPRODUCTION_FILE_NAMES, tabulate_reproduction

    workers = Workers(jobs, scheduler)
    if out:
        validate_output_paths([out / name for name in REPRODUCTION_FILE_NAMES], overwrite=overwrite)
    [data] = flags.apply_table_flags(columns, encoding, data)
    with show_progress("Fitting") as progress:
        study = gyropt.reproduce(
            data or (), bundled=bundled, seed=seed, workers=workers, progress=progress
        )
    if out:
        print_notes("Drawing the figures.")
        gyropt.save_reproduction(study, out, overwrite=overwrite)
    if as_json:
        print(study.to_json())
    else:
        tables = tabulate_reproduction(study.tables)
        if study.is_published_data:
            print("The paper's values are in brackets.", end="\n\n")
        for name, title in _REPRODUCTION_TITLES.items():
            if name in tables:
                print_table(*tables[name], title=title)
        print(f"Only {' and '.join(LAB_MODEL_NAMES)} are told the lab. The paper's models are not.")
    print_notes(*study.notes)
    print_notes(f"Open {out / 'report.html'}." if out else "Pass --out DIR for the full report.")


def _parse_model_names(texts: list[str]) -> list[str]:
    """Return the names in comma-separated `texts`, with "all" expanded."""
    words = [word.strip() for text in texts for word in text.split(",")]
    return [name for word in words for name in (MODEL_NAMES if word == "all" else [word])]
