from .candidates import (
    MODULUS_DESCRIPTIONS as MODULUS_DESCRIPTIONS,
    SETTING_HEADERS as SETTING_HEADERS,
    format_provenance as format_provenance,
    format_with_interval as format_with_interval,
    select_part_columns as select_part_columns,
    tabulate_details as tabulate_details,
    tabulate_predictions as tabulate_predictions,
    tabulate_sensitivity as tabulate_sensitivity,
    tabulate_settings as tabulate_settings,
)
from .curve_figures import plot_curve as plot_curve
from .curves import (
    describe_specimen as describe_specimen,
    render_curve_files as render_curve_files,
    tabulate_recording as tabulate_recording,
    tabulate_specimens as tabulate_specimens,
)
from .data import (
    SUMMARY_FILE_NAMES as SUMMARY_FILE_NAMES,
    describe_change as describe_change,
    describe_revision as describe_revision,
    describe_summary as describe_summary,
    format_count as format_count,
    format_row_names as format_row_names,
    render_summary_files as render_summary_files,
    summarize_changes as summarize_changes,
    tabulate_changes as tabulate_changes,
    tabulate_summary as tabulate_summary,
)
from .design import (
    build_printable_lattice as build_printable_lattice,
    get_print_settings as get_print_settings,
    render_design_report as render_design_report,
    solve_part_response as solve_part_response,
)
from .devices import (
    describe_device as describe_device,
    render_device_files as render_device_files,
    tabulate_devices as tabulate_devices,
)
from .evaluation import (
    format_evaluation_title as format_evaluation_title,
    list_evaluation_files as list_evaluation_files,
    tabulate_evaluation as tabulate_evaluation,
    tabulate_model_ranking as tabulate_model_ranking,
)
from .evaluation_figures import plot_model_parity as plot_model_parity
from .fatigue import (
    format_fatigue_evidence as format_fatigue_evidence,
    format_fatigue_plan_summary as format_fatigue_plan_summary,
    format_fatigue_subject as format_fatigue_subject,
    tabulate_fatigue as tabulate_fatigue,
    tabulate_fatigue_plan as tabulate_fatigue_plan,
)
from .formatting import format_number as format_number, to_png_uri as to_png_uri
from .lattice import (
    SLICE_FILE_WARNING as SLICE_FILE_WARNING,
    SlicedLattice as SlicedLattice,
    tabulate_lattice as tabulate_lattice,
)
from .layer_figure import layers_png as layers_png
from .plan import save_plan as save_plan
from .plotting import BLUE as BLUE
from .process_map import (
    build_map_drawing as build_map_drawing,
    from_map_coordinates as from_map_coordinates,
    tabulate_map_point as tabulate_map_point,
)
from .property_figures import (
    plot_geometry_sensitivity as plot_geometry_sensitivity,
    plot_lab_intervals as plot_lab_intervals,
    plot_moduli as plot_moduli,
)
from .reproduction import (
    REPRODUCTION_FILE_NAMES as REPRODUCTION_FILE_NAMES,
    tabulate_reproduction as tabulate_reproduction,
)
from .scene import build_scene as build_scene
from .simulation import (
    list_simulation_files as list_simulation_files,
    tabulate_simulation as tabulate_simulation,
)
