"""Size limits of an experiment. Each limit is checked before memory is allocated."""

MAX_STEPS = 10**10
MAX_RUNS = 100_000
MAX_METHODS = 8  # size of the colorblind-safe palette
MAX_DIMENSIONS = 1_000
MAX_POINT_LENGTH = 100_000  # exceeds the coordinate count of any classifier or action-value table
MAX_GRID_SIDE = 30
MAX_WALK_LENGTH = 100  # nonterminal states of a random walk
MAX_REWARD = 10**9
MAX_LOOKAHEAD = 100
MAX_CLASSES = 20
MAX_CATEGORY_LEVELS = 50  # distinct values in a categorical column
MAX_MEASURED_PARAMETERS = 20  # parameters of a measured system
MAX_BATCH_SIZE = 1_000_000
MAX_DATA_VALUES = 30_000_000  # rows x columns
MAX_DATA_BYTES = 1_000_000_000
MAX_START_LINE = 100_000  # of header_line and first_line; all preceding lines are held in memory
MAX_PREAMBLE_CHARACTERS = 10_000_000  # up to that line
MAX_NA_VALUES = 1_000
# Values held by all runs of all methods. Internal ensembles share a second budget of this size.
MAX_STATE_VALUES = 20_000_000
MAX_STEP_COST = 100_000_000  # numbers read in one step by all runs of all methods
MAX_EVALUATION_LOG_BYTES = 256_000_000  # recorded calls of a Python function, per method
# The calls of one step, over all runs and methods, are recorded or queued on an executor together.
MAX_CALLS_PER_STEP = 500_000
MAX_CALL_VALUES_PER_STEP = 10_000_000  # calls x unknowns
MAX_EXPERIMENT_BYTES = 100_000_000
MAX_SWEEP_CELLS = 10_000
MAX_MAP_CHARACTERS = 10_000
MAX_COURSE_LESSONS = 500
MAX_VIEW_ENTRIES = 20  # per list
MAX_VIEW_ENTRY_CHARACTERS = 200
MAX_FIGURE_SIDE = 4_000  # pixels
MAX_ANIMATION_SIDE = 2_000  # pixels; all frames are held in memory at once

# Lesson text beyond these limits is preserved and saved, but not displayed or not typeset.
MAX_LESSON_CHARACTERS = 10_000
MAX_LESSON_TOKENS = 500  # lines, table cells, formulas and special characters
MAX_LESSON_FORMULAS = 100
MAX_LATEX_CHARACTERS = 500
MAX_LATEX_DEPTH = 8
MAX_LATEX_WIDTH = 100  # em
MAX_LATEX_HEIGHT = 20  # em


def limit_point_count(cost_per_point: int, requested_count: int, budget: int = 300_000) -> int:
    """Return `requested_count`, capped at about `budget` / `cost_per_point`.

    Costs are in array elements read.
    """
    return min(requested_count, budget // cost_per_point + 1)
