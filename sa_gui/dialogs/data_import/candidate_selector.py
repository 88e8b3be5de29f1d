"""Side-by-side previews of the parse candidates that resolve an `AmbiguousTableError`."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFrame, QPushButton, QWidget

from sa_core.common.errors import InputError
from sa_core.common.i18n import _
from sa_core.data.parse_candidates import ParseCandidate
from sa_core.experiment.editing.table_preview import CandidatePreview
from sa_gui.dialogs.data_import.tables import PreviewTable
from sa_gui.widgets.controls import create_label
from sa_gui.widgets.layouts import NO_MARGINS, hbox, vbox
from sa_gui.widgets.theme import current_theme


def _create_plain_label(text: str, role: str) -> QWidget:
    """Create a wrapping label for `text`, which is already translated."""
    label = create_label(role=role, word_wrap=True)
    label.setText(text)
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    return label


class CandidateCard(QFrame):
    """Shows a parse candidate's description, its table or error, and a selection button."""

    def __init__(self, preview: CandidatePreview) -> None:
        super().__init__()
        self.setProperty("role", "card")
        candidate, result = preview
        self.button = QPushButton(_("Use this reading"), autoDefault=False)
        self.button.setAccessibleDescription(candidate.description)
        # The description is below the table, so that the rows of all cards are aligned.
        layout = vbox(
            _create_plain_label(candidate.description, "heading"), self.button, parent=self
        )
        if isinstance(result, InputError):
            layout.insertWidget(0, _create_plain_label(result.reason, "note"), 1)
        else:
            table = PreviewTable()
            table.show_preview(result)
            caption = _("Rows: {count:,}").format(count=result.total_row_count)
            layout.insertLayout(0, vbox(_create_plain_label(caption, "note"), table), 1)


class CandidateSelector(QWidget):
    candidate_selected = Signal(object)  # the ParseCandidate

    def __init__(self) -> None:
        super().__init__()
        self.cards: list[CandidateCard] = []
        self._layout = hbox(parent=self, margins=NO_MARGINS)

    def show_previews(self, previews: Sequence[CandidatePreview]) -> None:
        for card in self.cards:
            card.hide()
            card.deleteLater()
        self.cards = [CandidateCard(preview) for preview in previews]
        for card, preview in zip(self.cards, previews, strict=True):
            card.button.clicked.connect(partial(self._select_candidate, preview.candidate))
            self._layout.addWidget(card, 1)
        self.setVisible(bool(previews))

    def _select_candidate(self, candidate: ParseCandidate, _is_checked: bool = False) -> None:
        self.candidate_selected.emit(candidate)


class CandidateDialog(QDialog):
    """Asks how to read the data file of an experiment. `candidate` holds the result."""

    def __init__(self, parent: QWidget, message: str, previews: Sequence[CandidatePreview]) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Choose how to read the data"))
        self.candidate: ParseCandidate | None = None
        self.selector = CandidateSelector()
        self.selector.candidate_selected.connect(self._accept_candidate)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.rejected.connect(self.reject)
        vbox(_create_plain_label(message, ""), (self.selector, 1), buttons, parent=self)
        self.selector.show_previews(previews)
        self.resize(
            round(760 * current_theme.scale_factor), round(440 * current_theme.scale_factor)
        )

    def _accept_candidate(self, candidate: ParseCandidate) -> None:
        self.candidate = candidate
        self.accept()


def prompt_parse_candidate(
    parent: QWidget, message: str, previews: Sequence[CandidatePreview]
) -> ParseCandidate | None:
    """Return the parse candidate that the user selects, or None if canceled."""
    dialog = CandidateDialog(parent, message, previews)
    dialog.exec()
    dialog.deleteLater()
    return dialog.candidate
