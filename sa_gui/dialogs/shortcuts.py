"""The dialog that lists the keyboard shortcuts of the menu actions."""

from html import escape

from PySide6.QtWidgets import QDialog, QMenuBar

from sa_core.common.i18n import _
from sa_gui.widgets.controls import (
    create_label,
    format_shortcut,
    iter_menu_actions,
    strip_mnemonics,
)
from sa_gui.widgets.layouts import hbox


class ShortcutsDialog(QDialog):
    def __init__(self, menu_bar: QMenuBar) -> None:
        super().__init__(menu_bar)
        self.setWindowTitle(_("Keyboard shortcuts"))
        rows = [
            (strip_mnemonics(action.text()), format_shortcut(action))
            for action in iter_menu_actions(menu_bar)
            if not action.shortcut().isEmpty()
        ]
        rows += [(_("Next control"), "Tab"), (_("Leave a control"), "Esc")]
        layout = hbox(parent=self, spacing=30)
        for column_rows in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
            html_rows = (
                f"<tr valign=middle><td>{escape(name)}&emsp;</td>"
                f"<td><b>{escape(shortcut)}</b></td></tr>"
                for name, shortcut in column_rows
            )
            layout.addWidget(
                create_label(f'<table cellspacing="4">{"".join(html_rows)}</table>', rich_text=True)
            )
