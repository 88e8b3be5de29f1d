"""The gallery of lessons and presets, with a thumbnail of each final result."""

from html import escape

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QDialog, QFrame, QListWidget, QListWidgetItem, QWidget

from sa_core.common.i18n import _
from sa_core.experiment.preset_catalog import LESSON_PRESETS, get_preset_texts, list_preset_groups
from sa_gui.dialogs.thumbnails import THUMBNAIL_SIZE, ThumbnailRenderer
from sa_gui.widgets.controls import create_label
from sa_gui.widgets.layouts import vbox
from sa_gui.widgets.theme import current_theme

_PRESET_NAME_ROLE = Qt.ItemDataRole.UserRole
_COLUMN_COUNT = 6


def build_preset_labels() -> dict[str, dict[str, str]]:
    """Return `{group heading: {preset name: label}}`. Lesson labels are numbered."""

    def format_label(name: str) -> str:
        title = get_preset_texts(name)[0]
        return f"{LESSON_PRESETS.index(name) + 1}. {title}" if name in LESSON_PRESETS else title

    return {
        heading: {name: format_label(name) for name in names}
        for heading, names in list_preset_groups().items()
    }


class GalleryDialog(QDialog):
    """Lists the presets. `selected_preset` holds the preset name once accepted."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Lessons and presets"))
        self.preset_list = QListWidget()
        self.preset_list.setWordWrap(True)
        self.preset_list.setIconSize(THUMBNAIL_SIZE)
        self.preset_list.setViewMode(QListWidget.ViewMode.IconMode)
        self.preset_list.setAccessibleName(self.windowTitle())
        self.preset_list.setFrameShape(QFrame.Shape.NoFrame)
        self.preset_list.setMovement(QListWidget.Movement.Static)
        self.preset_list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.preset_list.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.preset_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.preset_list.verticalScrollBar().setSingleStep(40)
        self.preset_list.itemClicked.connect(self._select_preset)
        self.preset_list.itemActivated.connect(self._select_preset)
        self.selected_preset = ""
        self.items_by_preset: dict[str, QListWidgetItem] = {}
        self._heading_items: list[QListWidgetItem] = []
        cell_size = THUMBNAIL_SIZE + QSize(16, 2 * self.fontMetrics().lineSpacing() + 12)
        for heading, labels in build_preset_labels().items():
            self._add_heading(heading)
            for name, text in labels.items():
                self._add_preset(name, text, cell_size)
        vbox(self.preset_list, parent=self, margins=(8, 0, 0, 0))
        size = QSize(_COLUMN_COUNT * cell_size.width() + 40, 4 * cell_size.height() + 70)
        self.resize(size.boundedTo(parent.window().size()))

        self.thumbnail_renderer = ThumbnailRenderer(self)
        self.thumbnail_renderer.thumbnail_rendered.connect(self._set_thumbnail)
        self.preset_list.verticalScrollBar().valueChanged.connect(
            self._prioritize_visible_thumbnails
        )
        self.finished.connect(self.thumbnail_renderer.task_runner.close)
        self.thumbnail_renderer.start_rendering(list(self.items_by_preset))

    def _add_heading(self, text: str) -> None:
        item = QListWidgetItem(self.preset_list)
        self._heading_items.append(item)
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        heading = create_label(text, "heading")
        self.preset_list.setItemWidget(item, heading)
        heading.setContentsMargins(8, 6, 0, 0)

    def _add_preset(self, name: str, text: str, cell_size: QSize) -> None:
        description = get_preset_texts(name)[1]
        self.items_by_preset[name] = item = QListWidgetItem(
            self._create_placeholder(description), text, self.preset_list
        )
        item.setData(_PRESET_NAME_ROLE, name)
        item.setSizeHint(cell_size)
        item.setToolTip(f"<p>{escape(description)}</p>")

    def _create_placeholder(self, description: str) -> QPixmap:
        """Draw the start of `description` as a placeholder until the thumbnail is rendered."""
        pixmap = QPixmap(THUMBNAIL_SIZE * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(current_theme.panel_color)
        text_size = pixmap.deviceIndependentSize().toSize() - QSize(16, 12)
        metrics = self.fontMetrics()
        max_text_width = round(
            (text_size.height() // metrics.lineSpacing() - 1.5) * text_size.width()
        )
        excerpt = metrics.elidedText(
            description.split("\n")[0], Qt.TextElideMode.ElideRight, max_text_width
        )
        with QPainter(pixmap) as painter:
            painter.setPen(QColor(current_theme.muted_color))
            flags = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(QRect(8, 6, text_size.width(), text_size.height()), flags, excerpt)
        return pixmap

    def _set_thumbnail(self, name: str, thumbnail: QPixmap) -> None:
        self.items_by_preset[name].setIcon(QIcon(thumbnail))

    def _prioritize_visible_thumbnails(self) -> None:
        viewport_rect = self.preset_list.viewport().rect()
        self.thumbnail_renderer.priority_presets = [
            name
            for name, item in self.items_by_preset.items()
            if viewport_rect.intersects(self.preset_list.visualItemRect(item))
        ]

    def _select_preset(self, item: QListWidgetItem) -> None:
        if name := item.data(_PRESET_NAME_ROLE):
            self.selected_preset = name
            self.accept()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Resize the heading items to span a full row."""
        for item in self._heading_items:
            item.setSizeHint(QSize(self.width() - 40, 2 * self.fontMetrics().height()))
