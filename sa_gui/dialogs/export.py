"""The export dialog, which previews plots and saves them as a figure or an animation."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QEventLoop, QRectF, QSize, QSizeF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QWidget

from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.engine.results.snapshot import EstimateSnapshot, Snapshot, compute_exact_losses
from sa_core.export.caption import format_figure_caption
from sa_gui.background_jobs import TaskRunner
from sa_gui.dialogs.export_options import ExportOptionsForm
from sa_gui.dialogs.message_boxes import show_warning
from sa_gui.figures.animation import Animation, build_figures, collect_frame_snapshots
from sa_gui.models.progress_dialog import run_with_progress_dialog
from sa_gui.rendering.figure_renderer import FigureRenderer
from sa_gui.rendering.image_export import FRAME_DURATION_MS, write_animation, write_figure
from sa_gui.widgets.controls import create_label
from sa_gui.widgets.file_dialog import choose_file
from sa_gui.widgets.layouts import hbox, vbox
from sa_gui.widgets.theme import current_theme

_DIALOG_SIZE = QSize(1120, 560)
_REFRESH_DELAY_MS = 30
_Role = QDialogButtonBox.ButtonRole


class ImagePreview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.setAccessibleName(_("Preview"))
        self.setMinimumSize(320, 240)

    def set_image(self, image: QImage) -> None:
        self.image = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        available_rect = QRectF(self.rect()).adjusted(1, 1, -1, -1)
        target_rect = QRectF()
        target_rect.setSize(
            QSizeF(self.image.size()).scaled(
                available_rect.size(), Qt.AspectRatioMode.KeepAspectRatio
            )
        )
        target_rect.moveCenter(available_rect.center())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target_rect, self.image)
            painter.setPen(QColor(current_theme.axis_color))
            painter.drawRect(target_rect)


class ExportDialog(QDialog):
    """Previews and exports the selected plots.

    Figures are built on the GUI thread because plots are widgets. Simulation and rendering
    run on background threads.
    """

    def __init__(self, parent: QWidget, snapshot: Snapshot, options: ExportOptionsForm) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Export"))
        self._snapshot, self.options_form = snapshot, options
        self.image_preview = ImagePreview()
        self.status_label = create_label(role="note", word_wrap=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.save_button = buttons.addButton(_("&Save…"), _Role.AcceptRole)
        self.copy_button = buttons.addButton(_("&Copy"), _Role.ActionRole)
        hbox(
            (self.image_preview, 1),
            vbox(options, (None, 1), self.status_label, buttons),
            parent=self,
            spacing=14,
        )
        self.resize(_DIALOG_SIZE.boundedTo(self.screen().availableSize() - QSize(16, 48)))

        self._frame_snapshots: dict[bool, list[Snapshot]] = {}  # keyed by `is_log_spaced`
        self._is_request_log_spaced: bool | None = None
        self._animation: Animation | None = None
        self._frame_index = 0
        self._replay_task = TaskRunner(self)
        self._render_task = TaskRunner(self)
        self._loss_task = TaskRunner(self)
        self._refresh_timer = QTimer(self, singleShot=True, interval=_REFRESH_DELAY_MS)
        self._frame_timer = QTimer(self, interval=FRAME_DURATION_MS)
        self._replay_task.progress_reported.connect(self._show_replay_progress)
        self._replay_task.succeeded.connect(self._store_frame_snapshots)
        self._replay_task.failed.connect(lambda error: self.status_label.setText(str(error or "")))
        self._loss_task.progress_reported.connect(self._show_loss_progress)
        self._loss_task.succeeded.connect(self._refresh_preview)
        self._loss_task.failed.connect(lambda error: self.status_label.setText(str(error or "")))
        self._render_task.succeeded.connect(self.image_preview.set_image)
        self._refresh_timer.timeout.connect(self._refresh_preview)
        self._frame_timer.timeout.connect(self._show_next_frame)
        options.options_changed.connect(self._refresh_timer.start)
        buttons.rejected.connect(self.reject)
        self.save_button.clicked.connect(self._prompt_and_save)
        self.copy_button.clicked.connect(self._copy_figure)
        self.save_button.setDefault(True)
        self._refresh_timer.start()

    def done(self, result: int) -> None:
        self._refresh_timer.stop()
        self._frame_timer.stop()
        self._replay_task.close()
        self._loss_task.close()
        self._render_task.close()
        super().done(result)

    def _refresh_preview(self) -> None:
        options = self.options_form
        self._refresh_timer.stop()
        self._frame_timer.stop()
        self._render_task.cancel()
        self._loss_task.cancel()
        self._animation = None
        if not options.selected_plots:
            is_ready = False
        elif options.is_animation:
            self._animation = self._request_animation()
            is_ready = self._animation is not None
        else:
            is_ready = self._ensure_losses([self._snapshot])
        self.save_button.setEnabled(is_ready)
        self.copy_button.setEnabled(is_ready)
        self.copy_button.setHidden(options.is_animation)
        if not is_ready:
            self.image_preview.set_image(QImage())
            self.status_label.setText(
                _("Running to the end…")
                if options.selected_plots
                else _("Select at least one plot.")
            )
            if self._loss_task.is_running:
                self._show_loss_progress(0)
            return
        self.status_label.setText(self._format_output_summary())
        if self._animation:
            self._frame_timer.start()
        else:
            self._render_preview(create_figure_renderer(options, self._snapshot))

    def _ensure_losses(self, snapshots: list[Snapshot]) -> bool:
        """Return whether the plotted losses cover all runs; if not, start computing them."""
        if pending_estimates := _list_pending_estimates(self.options_form, snapshots):
            self._loss_task.start(lambda _report: compute_exact_losses(pending_estimates))
        return not pending_estimates

    def _show_loss_progress(self, fraction: float) -> None:
        self.status_label.setText(f"{_('Computing the loss of all runs…')} {fraction:.0%}")

    def _format_output_summary(self) -> str:
        export_size = self.options_form.export_size
        pixel_ratio = (
            export_size.animation_pixel_ratio if self._animation else export_size.pixel_ratio
        )
        size_text = (
            f"{export_size.width * pixel_ratio:.0f} × {export_size.height * pixel_ratio:.0f}"
        )
        if self._animation:
            message = _("A GIF of {size} pixels, in {count} frames.")
            return message.format(size=size_text, count=len(self._animation.snapshots))
        return _("A PNG of {size} pixels, or an SVG or PDF.").format(size=size_text)

    def _request_animation(self) -> Animation | None:
        """Return the animation, or start computing its snapshots or losses and return None."""
        options = self.options_form
        experiment = self._snapshot.experiment
        is_log_spaced = any(
            plot.canvas.figure.x_scale.is_logarithmic for plot in options.selected_plots
        )
        if is_log_spaced in self._frame_snapshots:
            if not self._ensure_losses(self._frame_snapshots[is_log_spaced]):
                return None
            caption = (
                format_figure_caption(experiment) if options.caption_check_box.isChecked() else ""
            )
            return Animation(
                options.figure_builders,
                self._frame_snapshots[is_log_spaced],
                options.export_size,
                caption,
            )
        if self._is_request_log_spaced != is_log_spaced:
            self._is_request_log_spaced = is_log_spaced
            queries = [
                query
                for plot in options.plot_check_boxes
                if (query := plot.get_query(self._snapshot))
            ]
            self._replay_task.start(
                lambda _report: (
                    is_log_spaced,
                    collect_frame_snapshots(experiment, is_log_spaced, queries),
                )
            )
        return None

    def _show_replay_progress(self, fraction: float) -> None:
        if (
            self.options_form.is_animation
            and self.options_form.selected_plots
            and not self._animation
        ):
            self.status_label.setText(f"{_('Running to the end…')} {fraction:.0%}")

    def _store_frame_snapshots(self, result: tuple[bool, list[Snapshot]]) -> None:
        is_log_spaced, snapshots = result
        self._frame_snapshots[is_log_spaced] = snapshots
        self._refresh_timer.start()

    def _show_next_frame(self) -> None:
        if self._animation and not self._render_task.is_running:
            snapshots = self._animation.snapshots
            self._render_preview(
                self._animation.build_frame(snapshots[self._frame_index % len(snapshots)])
            )
            self._frame_index += 1

    def _render_preview(self, renderer: FigureRenderer) -> None:
        available_size, size = self.image_preview.size(), renderer.size
        scale = min(available_size.width() / size.width(), available_size.height() / size.height())
        # Supersample by 2, so that thin lines stay sharp even if the dialog is enlarged.
        pixel_ratio = 2 * scale * self.devicePixelRatioF()
        self._render_task.start(lambda _report: renderer.render_image(pixel_ratio))

    def _copy_figure(self) -> None:
        if copy_figure_to_clipboard(self, self.options_form, self._snapshot):
            self.accept()

    def _prompt_and_save(self) -> None:
        self._refresh_preview()  # apply an option change that is still being debounced
        if not self.save_button.isEnabled():
            return
        self._frame_timer.stop()
        filters = {"GIF": "gif"} if self._animation else {"PNG": "png", "SVG": "svg", "PDF": "pdf"}
        path = choose_file(
            self, _("Save the plots"), filters, "animation" if self._animation else "figure"
        )
        try:
            if path and self._write_file(path):
                self.accept()
                return
        except InputError as error:
            show_warning(self, error)
        self._refresh_preview()

    def _write_file(self, path: Path) -> Path | None:
        """Write the figure or animation and return `path`, or None if the user cancels."""
        export_size = self.options_form.export_size
        if animation := self._animation:
            job = partial(write_animation, _build_frames(animation), export_size, path)
            return run_with_progress_dialog(self, _("Rendering the animation…"), job)
        job = partial(
            write_figure,
            create_figure_renderer(self.options_form, self._snapshot),
            export_size,
            path,
        )
        return run_with_progress_dialog(self, _("Rendering the figure…"), job)


def _list_pending_estimates(
    options: ExportOptionsForm, snapshots: list[Snapshot]
) -> list[EstimateSnapshot]:
    """Return the plotted estimates whose losses are not yet computed for all runs."""
    return [
        estimate
        for snapshot in snapshots
        for plot in options.selected_plots
        for estimate in plot.list_loss_estimates(snapshot)
        if not estimate.has_exact_losses
    ]


def create_figure_renderer(options: ExportOptionsForm, snapshot: Snapshot) -> FigureRenderer:
    caption = (
        format_figure_caption(snapshot.experiment, snapshot.k)
        if options.caption_check_box.isChecked()
        else ""
    )
    return options.export_size.create_renderer(
        build_figures(options.figure_builders, snapshot, options.export_size.theme), caption
    )


def copy_figure_to_clipboard(
    parent: QWidget, options: ExportOptionsForm, snapshot: Snapshot
) -> bool:
    """Copy the selected plots as an image. Return False if none is selected or on Cancel."""
    if not options.selected_plots:
        return False
    if pending_estimates := _list_pending_estimates(options, [snapshot]):
        job = partial(compute_exact_losses, pending_estimates)
        run_with_progress_dialog(
            parent, _("Computing the loss of all runs…"), job, join_on_cancel=False
        )
        if not all(estimate.has_exact_losses for estimate in pending_estimates):  # canceled
            return False
    render_image = partial(
        options.export_size.render_image,
        create_figure_renderer(options, snapshot),
        options.export_size.pixel_ratio,
    )
    if image := run_with_progress_dialog(
        parent, _("Rendering the figure…"), render_image, join_on_cancel=False
    ):
        QApplication.clipboard().setImage(image)
    return bool(image)


def _build_frames(animation: Animation) -> list[FigureRenderer]:
    """Build one renderer per frame, processing non-input events between frames."""
    renderers = []
    for snapshot in animation.snapshots:
        renderers.append(animation.build_frame(snapshot))
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    return renderers
