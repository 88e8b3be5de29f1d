"""Export of the two main plots without a window, for `--export` and notebooks."""

from pathlib import Path

import sa_core
from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import Snapshot
from sa_core.experiment.experiment import Experiment
from sa_core.export.caption import format_figure_caption
from sa_gui.figures.animation import (
    Animation,
    FigureBuilder,
    collect_frame_snapshots,
    create_main_figure_builders,
)
from sa_gui.rendering.export_size import create_slide_size
from sa_gui.rendering.figure_renderer import FigureRenderer
from sa_gui.rendering.image_export import FIGURE_SUFFIXES, write_animation, write_figure
from sa_gui.widgets import theme
from sa_gui.widgets.png_encoding import encode_png


def export_plots(experiment: Experiment, path: Path) -> None:
    """Run `experiment` to the end and write its plots in the format of `path.suffix`."""
    if path.suffix.lower() not in (*FIGURE_SUFFIXES, ".gif"):
        message = _(
            'Expected a file name ending in .png, .svg, .pdf or .gif, got "{name}". Change the '
            "extension."
        )
        raise InputError(message.format(name=path.name))
    figure_builders = _create_figure_builders(experiment)
    export_size = create_slide_size()
    if path.suffix.lower() == ".gif":
        initial_snapshot = sa_core.Run(experiment).snapshot()
        is_log_spaced = any(
            build_figure(initial_snapshot).x_scale.is_logarithmic
            for build_figure in figure_builders
        )
        animation = Animation(
            figure_builders,
            collect_frame_snapshots(experiment, is_log_spaced, ()),
            export_size,
            format_figure_caption(experiment),
        )
        write_animation(list(map(animation.build_frame, animation.snapshots)), export_size, path)
    else:
        snapshot = sa_core.run(experiment).with_method_labels()
        figures = [build_figure(snapshot) for build_figure in figure_builders]
        caption = format_figure_caption(experiment, snapshot.k)
        write_figure(export_size.create_renderer(figures, caption), export_size, path)


def render_snapshot_png(snapshot: Snapshot) -> bytes:
    snapshot = snapshot.with_method_labels()
    figures = [
        build_figure(snapshot) for build_figure in _create_figure_builders(snapshot.experiment)
    ]
    return encode_png(FigureRenderer(figures).render_image(1))


def _create_figure_builders(experiment: Experiment) -> tuple[FigureBuilder, FigureBuilder]:
    """Apply the light theme and return the problem and convergence figure builders."""
    theme.apply_theme(is_dark=False, is_presenting=False)
    return create_main_figure_builders(experiment.view)
