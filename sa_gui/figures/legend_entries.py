"""Legend entries and labels that several figures share."""

from sa_core.common.i18n import _
from sa_core.engine.results.series import BAND_QUANTILES
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.models.presentation import get_presentation
from sa_gui.rendering.figure import create_legend_entry
from sa_gui.rendering.legend import LegendEntry
from sa_gui.widgets.theme import current_theme


def format_primary_run_name(snapshot: Snapshot) -> str:
    """Return the label of the primary run, which the user steps through."""
    run_index = snapshot.experiment.plans[0].primary_run_index
    return _("run {number:,}").format(number=run_index + 1) if run_index else _("first run")


def build_band_entry() -> LegendEntry:
    low, high = (round(100 * quantile) for quantile in BAND_QUANTILES)
    return create_legend_entry(
        "▇",
        _("{low}th–{high}th percentile").format(low=low, high=high),
        current_theme.axis_color,
        "band",
    )


def build_mean_entries(run_count: int) -> list[LegendEntry]:
    return [
        create_legend_entry(
            "▬", _("mean of {runs:,} runs").format(runs=run_count), current_theme.muted_color
        ),
        build_band_entry(),
    ]


def build_rms_entries(run_count: int) -> list[LegendEntry]:
    text = _("RMS of {runs:,} runs").format(runs=run_count)
    return [create_legend_entry("▬", text, current_theme.muted_color), build_band_entry()]


def build_batch_entries(snapshot: Snapshot) -> list[LegendEntry]:
    """Build the entry for the highlighted samples, if a visible method has drawn a mini-batch."""
    colors = [
        current_theme.get_method_color(index)
        for index, method in snapshot.visible_methods.items()
        if method.last_step and not method.plan.is_full_batch
    ]
    return [create_legend_entry("◉", _("current mini-batch"), color) for color in colors[:1]]


def build_optimum_entries(snapshot: Snapshot, symbol: str) -> list[LegendEntry]:
    """Build the legend entry for the optimum, or a note if the optimum is not unique."""
    if snapshot.optimum is not None:
        return [create_legend_entry(symbol, snapshot.experiment.problem.optimum_name)]
    if get_presentation(snapshot.experiment.plans[0].problem).has_degenerate_optimum:
        return [create_legend_entry("", _("The optimum is not unique or does not exist."))]
    return []
