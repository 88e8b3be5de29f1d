"""The menu actions that select the primary run, and the banner that names that run."""

from functools import partial

from PySide6.QtWidgets import QFrame, QMenu

from sa_core.common.i18n import N_, _
from sa_core.engine.results.snapshot import Snapshot
from sa_gui.models.document import Document
from sa_gui.widgets.controls import create_action, create_button, create_label, escape_mnemonics
from sa_gui.widgets.layouts import hbox

_ACTION_LABELS = {
    "worst": N_("Follow the worst run"),
    "median": N_("Follow the median run"),
    "diverged": N_("Follow the first run to diverge"),
}


class RunSelectorBanner(QFrame):
    """Names the primary run. Hidden while the primary run is run 0."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.setProperty("role", "banner")
        self.message_label = create_label(role="heading")
        self.back_button = create_button(N_("Back to the first run"), "", "link")
        self.back_button.clicked.connect(partial(self._select_run, 0))
        hbox(self.message_label, 8, self.back_button, None, parent=self, margins=(10, 4, 6, 4))
        document.state_changed.connect(self._sync_with_document)
        self.hide()

    def populate_menu(self, menu: QMenu, snapshot: Snapshot | None) -> None:
        """Add to `menu` one action per notable run of each visible method in `snapshot`."""
        methods = snapshot.visible_methods.values() if snapshot else ()
        ensembles = {method.name: method.ensemble for method in methods if method.ensemble}
        plan = self._document.experiment.plans[0]
        # Runs cannot be ranked without a distance to the optimum.
        criteria = list(_ACTION_LABELS) if plan.has_distance else ["diverged"]
        for method_name, ensemble in ensembles.items():
            notable_runs = ensemble.notable
            available_criteria = [criterion for criterion in criteria if criterion in notable_runs]
            if not available_criteria:
                continue
            method_menu = menu
            if len(ensembles) > 1:
                title = _("Follow a run of {method}").format(method=escape_mnemonics(method_name))
                method_menu = menu.addMenu(title)
            for criterion in available_criteria:
                select_run = partial(self._select_run, notable_runs[criterion])
                label = _(_ACTION_LABELS[criterion])
                method_menu.addAction(create_action(method_menu, label, "", select_run))
        if plan.primary_run_index:
            select_run = partial(self._select_run, 0)
            menu.addAction(create_action(menu, self.back_button.text(), "", select_run))

    def _select_run(self, run_index: int) -> None:
        self._document.set_value(("follow",), run_index)

    def _sync_with_document(self) -> None:
        experiment = self._document.experiment
        run_index = experiment.plans[0].primary_run_index
        template = _("Following run {number:,} of {runs:,}")
        self.message_label.setText(template.format(number=run_index + 1, runs=experiment.runs))
        self.setVisible(run_index > 0)
