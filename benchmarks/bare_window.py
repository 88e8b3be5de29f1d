"""The baseline of the window benchmarks: two stock pyqtgraph plots, a label and a Step button.

Run as a script, it prints a line once it has painted, and exits. It does not import SA Lab.
"""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QGridLayout, QLabel, QPushButton, QWidget

WINDOW_SIZE = 1400, 900
_COLORS = ("#0072b2", "#d55e00", "#009e73")
_STEP_COUNT = 40  # the curves restart after this many steps


class BareWindow(QWidget):
    """Each plot has three antialiased curves of 2 pixels, and the first also has 100 points."""

    def __init__(self) -> None:
        super().__init__()
        rng = np.random.default_rng(0)
        k = np.arange(1, _STEP_COUNT + 2)[:, None]
        self._paths = (20 + rng.normal(0, 4, (len(_COLORS), len(k), 2))) / k
        self._k = 0
        plots = [pg.PlotWidget(background="w") for _ in range(2)]
        self._curves = [
            [plot.plot(pen=pg.mkPen(color, width=2), antialias=True) for color in _COLORS]
            for plot in plots
        ]
        plots[0].addItem(pg.ScatterPlotItem(pos=rng.uniform(-10, 10, (100, 2)), size=5))
        # Fixed ranges, because redrawing the axes at each step would double the time.
        plots[0].setRange(xRange=(-10, 30), yRange=(-10, 30))
        plots[1].setRange(xRange=(0, _STEP_COUNT), yRange=(0, 40))
        self._label = QLabel()
        self.step_button = QPushButton("Step")
        self.step_button.clicked.connect(self.draw_next_step)
        layout = QGridLayout(self)
        for index, widget in enumerate((*plots, self.step_button, self._label)):
            layout.addWidget(widget, *divmod(index, 2))
        self.resize(*WINDOW_SIZE)
        self.draw_next_step()

    def draw_next_step(self) -> None:
        self._k = self._k % _STEP_COUNT + 1
        for path, path_curve, distance_curve in zip(self._paths, *self._curves, strict=True):
            points = path[: self._k + 1]
            path_curve.setData(*points.T)
            distance_curve.setData(np.hypot(*points.T))
        self._label.setText(f"k = {self._k}")


def main() -> None:
    application = QApplication([])
    window = BareWindow()
    window.show()

    def report_if_painted() -> None:
        if window.windowHandle().isExposed():
            application.processEvents()
            print("painted", flush=True)
            application.quit()

    timer = QTimer(window)
    timer.timeout.connect(report_if_painted)
    timer.start()
    application.exec()


if __name__ == "__main__":
    main()
