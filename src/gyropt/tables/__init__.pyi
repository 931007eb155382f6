from .csv_format import to_csv as to_csv, write_csv as write_csv
from .design_reference import (
    MODES_KEY as MODES_KEY,
    REFERENCE_KEY as REFERENCE_KEY,
    DesignReference as DesignReference,
    DesignSource as DesignSource,
)
from .editing import edit_table as edit_table
from .fatigue_table import (
    FatigueTable as FatigueTable,
    is_pending_fatigue_table as is_pending_fatigue_table,
)
from .identity import (
    SPECIFICATION as SPECIFICATION,
    Row as Row,
    find_conflicts as find_conflicts,
    select_changed_cells as select_changed_cells,
    to_rows as to_rows,
)
from .labs import (
    NEW_LAB as NEW_LAB,
    compute_build_indices as compute_build_indices,
    compute_data_hash as compute_data_hash,
    resolve_labs as resolve_labs,
    select_lab as select_lab,
    to_name_key as to_name_key,
)
from .merging import (
    MergeAction as MergeAction,
    RowChange as RowChange,
    apply_changes as apply_changes,
    preview_merge as preview_merge,
)
from .plans import (
    PlannedBuilds as PlannedBuilds,
    find_planned_row as find_planned_row,
    read_plan as read_plan,
    select_plan_table as select_plan_table,
)
from .published import (
    CAVEATS as CAVEATS,
    CREDIT as CREDIT,
    is_published as is_published,
    load_published_tests as load_published_tests,
)
from .removed_rows import RemovedRowTracker as RemovedRowTracker
from .schema import (
    CONFIRMED as CONFIRMED,
    DEFAULT_HEADER as DEFAULT_HEADER,
    DEFAULTS as DEFAULTS,
    OPTIONAL_COLUMNS as OPTIONAL_COLUMNS,
    PLANNED_NAME_PATTERN as PLANNED_NAME_PATTERN,
    PUBLISHED as PUBLISHED,
    RIG_CORRECTED as RIG_CORRECTED,
    RowStatus as RowStatus,
    get_label as get_label,
    is_ti64_gyroid as is_ti64_gyroid,
)
from .settings import read_settings as read_settings
from .sheet.column_mapping import (
    AmbiguousColumnError as AmbiguousColumnError,
    with_columns as with_columns,
)
from .sheet.measured_density import compute_density_pct as compute_density_pct
from .sheet.row_filters import HIDDEN_ROW as HIDDEN_ROW
from .sources import Table as Table, Tables as Tables, to_source as to_source
from .storage import Revision as Revision, TableFile as TableFile, lock_table as lock_table
from .summary import DataSummary as DataSummary, data as data, find_energy_gaps as find_energy_gaps
from .table import TestTable as TestTable, load_tests as load_tests
from .validation import find_implausible_rows as find_implausible_rows
