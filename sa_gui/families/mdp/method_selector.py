"""The tab bar that selects which method's value grid is enlarged."""

from dataclasses import dataclass

from sa_core.common.i18n import N_
from sa_gui.widgets.method_tab_bar import MethodTabBar


@dataclass
class ValueGridOptions:
    selected_index: int = 0  # among the visible estimates
    shows_exact_values: bool = False


class ValueGridSelector(MethodTabBar):
    def __init__(self, options: ValueGridOptions) -> None:
        super().__init__(N_("Displayed method"))
        self._options = options
        self.currentChanged.connect(self._store_selection)

    def set_choices(self, choices: list[tuple[str, str]]) -> None:
        """Show a tab for each (name, color) pair in `choices`.

        The selected tab is matched by color. If `choices` lacks that color and the tab count
        changes, the first tab is selected.
        """
        if choices == self.tabs:
            return
        index = self._options.selected_index
        colors = [color for _name, color in choices]
        if self.tabs and self.tabs[index][1] in colors:
            index = colors.index(self.tabs[index][1])
        elif len(choices) != len(self.tabs):  # otherwise a theme has changed the colors
            index = 0
        self._options.selected_index = index
        self.set_tabs(choices, index)

    def _store_selection(self, index: int) -> None:
        self._options.selected_index = index
