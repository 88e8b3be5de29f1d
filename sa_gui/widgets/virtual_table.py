"""A table of up to 2**63 rows, which has items only for the rows on screen.

Qt limits a model to 2**31 rows and a header to 2**31 pixels, so scrolling and selection are
implemented here, in Python integers.
"""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QSignalBlocker, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QAbstractSlider,
    QApplication,
    QFrame,
    QScrollBar,
    QTableWidget,
    QTableWidgetItem,
)

from sa_gui.widgets.bindings import bind
from sa_gui.widgets.theme import current_theme

_MAX_SCROLL_VALUE = 10**9
_WHEEL_ANGLE_PER_ROW = 40  # eighths of a degree; three rows per notch
_LONGEST_UNELIDED_TEXT = "10,000,000,000"
_CELL_PADDING = 10  # pixels
_FONT_SCALE = 0.92  # fits a table of two unknowns beside the equations in a 1280-pixel window
_RIGHT_ALIGNMENT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_Action = QAbstractSlider.SliderAction


def _create_table_font() -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * _FONT_SCALE)
    return font


class VirtualTable(QTableWidget):
    """The owner adds `scroll_bar` to its layout, and fills `visible_rows` on `view_changed`."""

    view_changed = Signal()  # `visible_rows` or `selected_rows` changed
    row_activated = Signal(object)  # the row's index
    copy_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.total_row_count = 1
        self.current_row = 0
        self.selected_rows = range(1)
        self.displayed_rows = range(0)  # lags behind `visible_rows` while the owner loads them
        self._first_row = 0
        self._anchor_row = self._cursor_row = 0  # the ends of the selection
        self._wheel_angle = 0
        self._content_widths: list[int] = []
        self._texts: Sequence[Sequence[str]] = ()
        self._colors: Sequence[str] = ()
        self._row_contents: dict[int, object] = {}  # all that determines each row's pixels
        self._text_widths: dict[str, int] = {}  # of the displayed texts, with padding
        self.scroll_bar = QScrollBar(Qt.Orientation.Vertical)
        self.scroll_bar.actionTriggered.connect(self._handle_scroll_action)
        self.scroll_bar.valueChanged.connect(self._scroll_to_value)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setTabKeyNavigation(False)
        self.setAutoScroll(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.horizontalHeader().setSectionsClickable(False)
        self.horizontalHeader().setDefaultAlignment(_RIGHT_ALIGNMENT)
        self.horizontalHeader().setMinimumSectionSize(1)
        row_header = self.verticalHeader()
        row_header.hide()
        row_header.setMinimumSectionSize(1)
        for widget in (self, self.viewport()):  # the viewport does not inherit a changed font
            bind(widget.setFont, _create_table_font)
        bind(
            row_header.setDefaultSectionSize,
            lambda: QFontMetrics(_create_table_font()).height() + 3,
        )

    @property
    def page_row_count(self) -> int:
        return max(self.viewport().height() // self.verticalHeader().defaultSectionSize(), 1)

    @property
    def visible_rows(self) -> range:
        first_row = min(self._first_row, self._max_first_row)
        return range(first_row, min(first_row + self.page_row_count, self.total_row_count))

    @property
    def content_width(self) -> int:
        return sum(self._content_widths)

    @property
    def _max_first_row(self) -> int:
        return max(self.total_row_count - self.page_row_count, 0)

    def set_headers(self, headers: Sequence[tuple[str, str]]) -> None:
        """Set each column's (text, tooltip), and reset the column widths."""
        self.setColumnCount(len(headers))
        for column, (text, tooltip) in enumerate(headers):
            item = QTableWidgetItem(text)
            item.setToolTip(tooltip)
            item.setFont(self.font())
            self.setHorizontalHeaderItem(column, item)
        self._content_widths = [self._measure_cell(text) for text, _tooltip in headers]
        if self._texts and len(self._texts[0]) != len(headers):
            self.set_texts(range(0), (), ())
        self._text_widths = {text: self._measure_cell(text) for text in self._text_widths}

    def set_position(self, current_row: int, total_row_count: int) -> None:
        """Set the row count. If `current_row` changed, select it and scroll it into view."""
        self.total_row_count = total_row_count
        if current_row != self.current_row or self.selected_rows.stop > total_row_count:
            self.current_row = self._anchor_row = current_row
            self._extend_selection(current_row)
        else:
            self._scroll_to_row(self._first_row)

    def set_texts(self, rows: range, texts: Sequence[Sequence[str]], colors: Sequence[str]) -> None:
        """Display the cell `texts` of the row indices `rows`, with one of `colors` per row.

        Column widths never shrink, to keep the layout stable.
        """
        scrolled_row_count = rows.start - self.displayed_rows.start
        self.displayed_rows, self._texts, self._colors = rows, texts, colors
        self.setRowCount(len(rows))
        previous_widths, self._text_widths = self._text_widths, {}
        with QSignalBlocker(self.model()):  # one update replaces a notification for each item
            for row, row_texts in enumerate(texts):
                for column, text in enumerate(row_texts):
                    if (item := self.item(row, column)) is None:
                        self.setItem(row, column, item := QTableWidgetItem())
                    item.setText(text)  # for screen readers
                    width = previous_widths.get(text) or self._measure_cell(text)
                    self._text_widths[text] = width
                    self._content_widths[column] = max(self._content_widths[column], width)
        self._resize_columns()
        self._repaint_changed_rows(scrolled_row_count)

    def _repaint_changed_rows(self, scrolled_row_count: int) -> None:
        """Scroll the painted rows up by `scrolled_row_count`, and update those that changed."""
        viewport, row_height = self.viewport(), self.verticalHeader().defaultSectionSize()
        previous_contents = self._row_contents
        self._row_contents = {
            row: (texts, color, row in self.selected_rows)
            for row, texts, color in zip(
                self.displayed_rows, self._texts, self._colors, strict=True
            )
        }
        if len(previous_contents) != len(self._row_contents):
            viewport.update()
        elif 0 < abs(scrolled_row_count) < len(self._row_contents):
            rows_rect = QRect(0, 0, viewport.width(), len(self._row_contents) * row_height)
            viewport.scroll(0, -scrolled_row_count * row_height, rows_rect)
        for index, (row, content) in enumerate(self._row_contents.items()):
            if content != previous_contents.get(row):
                viewport.update(0, index * row_height, viewport.width(), row_height)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paint the texts directly, which takes a fraction of the time of a styled delegate."""
        row_height = self.verticalHeader().defaultSectionSize()
        spans = [
            (self.columnViewportPosition(column), self.columnWidth(column))
            for column in range(self.columnCount())
        ]
        region = event.region()
        with QPainter(self.viewport()) as painter:
            metrics = painter.fontMetrics()
            baseline = (row_height - metrics.height()) // 2 + metrics.ascent()
            for index, (texts, color) in enumerate(zip(self._texts, self._colors, strict=True)):
                top = index * row_height
                if not region.intersects(QRect(0, top, self.width(), row_height)):
                    continue
                if self.displayed_rows[index] in self.selected_rows:
                    selection_color = QColor(current_theme.selection_color)
                    painter.fillRect(0, top, self.viewport().width(), row_height, selection_color)
                painter.setPen(QColor(color))
                for text, (left, width) in zip(texts, spans, strict=True):
                    text_width = self._text_widths[text]
                    if text_width > width:
                        mode = Qt.TextElideMode.ElideRight
                        text = metrics.elidedText(text, mode, width - _CELL_PADDING)
                        text_width = self._measure_cell(text)
                    x = left + width - text_width + _CELL_PADDING // 2
                    painter.drawText(x, top + baseline, text)

    def _measure_cell(self, text: str) -> int:
        return self.fontMetrics().horizontalAdvance(text) + _CELL_PADDING

    def _resize_columns(self) -> None:
        """Resize the columns to fill the viewport. On overflow, shrink the widest first."""
        available_width, widths = self.viewport().width(), self._content_widths
        min_cap = self._measure_cell(_LONGEST_UNELIDED_TEXT)
        cap = max(widths, default=0)
        while cap > min_cap and sum(min(width, cap) for width in widths) > available_width:
            cap -= 1
        widths = [min(width, cap) for width in widths]
        unused_width = max(available_width - sum(widths), 0)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width + unused_width // len(widths))

    def _scroll_to_row(self, first_row: int) -> None:
        max_first_row = self._max_first_row
        self._first_row = min(max(first_row, 0), max_first_row)
        max_scroll_value = min(max_first_row, _MAX_SCROLL_VALUE)
        with QSignalBlocker(self.scroll_bar):
            self.scroll_bar.setRange(0, max_scroll_value)
            self.scroll_bar.setPageStep(self.page_row_count)
            self.scroll_bar.setValue(self._first_row * max_scroll_value // max(max_first_row, 1))
        self.view_changed.emit()

    def _scroll_to_value(self, value: int) -> None:
        # Round up, so that `_scroll_to_row` maps the row back to `value`.
        self._scroll_to_row(-(-value * self._max_first_row // max(self.scroll_bar.maximum(), 1)))

    def _handle_scroll_action(self, action: int) -> None:
        """Convert step and page actions to row offsets; a scroll value can span many rows."""
        row_offsets = {
            _Action.SliderSingleStepAdd.value: 1,
            _Action.SliderSingleStepSub.value: -1,
            _Action.SliderPageStepAdd.value: self.page_row_count,
            _Action.SliderPageStepSub.value: -self.page_row_count,
        }
        if action in row_offsets:
            self._scroll_to_row(self._first_row + row_offsets[action])

    def _extend_selection(self, row: int) -> None:
        """Select from the anchor to `row`, and scroll `row` into view."""
        row = self._cursor_row = min(max(row, 0), self.total_row_count - 1)
        self.selected_rows = range(min(row, self._anchor_row), max(row, self._anchor_row) + 1)
        self._scroll_to_row(min(max(self._first_row, row + 1 - self.page_row_count), row))

    def _move_cursor(self, row: int, modifiers: Qt.KeyboardModifier) -> None:
        """Extend the selection to `row` if Shift is pressed; otherwise activate `row`."""
        row = min(max(row, 0), self.total_row_count - 1)
        if not modifiers & Qt.KeyboardModifier.ShiftModifier:
            self._anchor_row = self.current_row = row
            self.row_activated.emit(row)
        self._extend_selection(row)

    def _find_row_under_cursor(self, event: QMouseEvent) -> int:
        row_height = self.verticalHeader().defaultSectionSize()
        return self.displayed_rows.start + int(event.position().y() // row_height)

    def selectAll(self) -> None:
        self.selected_rows = range(self.total_row_count)
        self.view_changed.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self._find_row_under_cursor(event)
        if event.button() == Qt.MouseButton.LeftButton and row in self.displayed_rows:
            self._move_cursor(row, event.modifiers())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._extend_selection(self._find_row_under_cursor(event))
        else:
            super().mouseMoveEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row_offsets: dict[int, int] = {
            Qt.Key.Key_Up: -1,
            Qt.Key.Key_Down: 1,
            Qt.Key.Key_PageUp: -self.page_row_count,
            Qt.Key.Key_PageDown: self.page_row_count,
        }
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_requested.emit()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self.selectAll()
        elif event.key() in row_offsets:
            self._move_cursor(self._cursor_row + row_offsets[event.key()], event.modifiers())
        else:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        angle = event.angleDelta()
        if abs(angle.x()) > abs(angle.y()):
            super().wheelEvent(event)
            return
        self._wheel_angle += angle.y()
        row_offset = int(self._wheel_angle / _WHEEL_ANGLE_PER_ROW)
        self._wheel_angle -= row_offset * _WHEEL_ANGLE_PER_ROW
        self._scroll_to_row(self._first_row - row_offset)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._resize_columns()
        first_row = self._first_row
        if self.current_row in self.displayed_rows:
            first_row = max(first_row, self.current_row + 1 - self.page_row_count)
        self._scroll_to_row(first_row)
