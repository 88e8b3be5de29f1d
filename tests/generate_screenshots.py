"""Captures the images in docs/images from the real window.

    python -m tests.generate_screenshots

It needs a display of at least 1400 x 900 pixels and a CJK font. Without a display, prefix the
command with `xvfb-run -a -s "-screen 0 1400x900x24"`.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageQt
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication
from scipy.spatial import KDTree

from sa_gui.app import configure_application
from sa_gui.dialogs.data_import import DataImportDialog
from sa_gui.dialogs.gallery import GalleryDialog
from sa_gui.window.main_window import MainWindow

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "docs" / "images"
MAX_ANIMATION_BYTES = 2_000_000
POLL_INTERVAL_MS = 200
PALETTE_SIZE = 255  # leaves one index for the transparent pixels that a frame does not change
EXACT_COLOR_COUNT = 100


def capture_when_ready(widget, is_ready):
    while True:
        loop = QEventLoop()
        QTimer.singleShot(POLL_INTERVAL_MS, loop.quit)
        loop.exec()
        if is_ready():
            QApplication.processEvents()
            return ImageQt.fromqpixmap(widget.grab()).convert("RGB")


def capture_when_idle(window):
    return capture_when_ready(window, lambda: window.playback.is_idle)


def capture_at_step(window, k):
    window.playback.seek(k)
    return capture_when_idle(window)


def save_image(name, image):
    image.save(OUTPUT_DIRECTORY / name, optimize=True)


def iter_animation_frames(window):
    """Step through Robbins-Monro, then SGD, MBGD and BGD. Yields (image, duration in ms)."""
    start_page_buttons = window.workspace.lesson_banner.start_page_selector.buttons
    step_action = window.playback_bar.actions_by_name["step"]
    for preset_name, single_step_count, playback_steps in (
        ("robbins-monro", 5, range(6, 16)),
        ("sgd-mbgd-bgd", 2, [*range(3, 10), *range(10, 20, 2), *range(20, 101, 5)]),
    ):
        start_page_buttons[preset_name].click()
        yield capture_when_idle(window), 1200
        for _ in range(single_step_count):
            step_action.trigger()
            yield capture_when_idle(window), 900
        for k in playback_steps:
            yield capture_at_step(window, k), 1800 if k == playback_steps[-1] else 170
    window.playback_bar.actions_by_name["replications"].trigger()
    yield capture_when_idle(window), 3000


def quantize_frames(frames):
    """Yield `frames` with one shared palette, in which the most frequent colors are exact.

    Pillow's quantizers merge the similar shades of a contour plot into visible rings.
    """
    color_counts = Image.fromarray(np.vstack(frames)).getcolors(256**3)
    colors = np.array([color for _count, color in sorted(color_counts, reverse=True)], np.uint8)
    rare_colors = Image.fromarray(colors[None, EXACT_COLOR_COUNT:])
    rare_palette = rare_colors.quantize(PALETTE_SIZE - EXACT_COLOR_COUNT).getpalette()
    palette = np.vstack([colors[:EXACT_COLOR_COUNT], np.reshape(rare_palette, (-1, 3))])
    index_by_color = np.zeros((256, 256, 256), np.uint8)
    index_by_color[*colors.T] = KDTree(palette).query(colors)[1]
    for frame in frames:
        indexed_frame = Image.fromarray(index_by_color[*np.moveaxis(np.asarray(frame), 2, 0)])
        indexed_frame.putpalette(palette.ravel().tolist())
        yield indexed_frame


def save_animation(name, frames, durations_ms):
    first_frame, *later_frames = quantize_frames(frames)
    path = OUTPUT_DIRECTORY / name
    first_frame.save(path, save_all=True, append_images=later_frames, duration=durations_ms, loop=0)
    assert path.stat().st_size < MAX_ANIMATION_BYTES


def capture_gallery(window):
    gallery = GalleryDialog(window)
    gallery.show()
    task_runner = gallery.thumbnail_renderer.task_runner
    image = capture_when_ready(gallery, lambda: not task_runner.is_running)
    gallery.reject()
    return image


def capture_data_dialog(window, data_path):
    noise = np.random.default_rng(0).normal(size=(60, 2))
    rows = [
        f"{'AB'[index % 2]};{5 + x:.2f};{12 + 3 * x + y:.1f}".replace(".", ",")
        for index, (x, y) in enumerate(noise)
    ]
    rows[3] = "B;4,80;NA"
    data_path.write_text("\n".join(["Field trial", "", "plot;dose;yield", *rows]))
    dialog = DataImportDialog(window, data_path)
    dialog.resize(dialog.width(), 440)
    dialog.show()
    image = capture_when_ready(dialog, dialog.ok_button.isEnabled)
    dialog.reject()
    return image


def generate_images(temporary_directory):
    window = MainWindow()
    window.resize(1340, 780)
    window.show()

    frames, durations_ms = zip(*iter_animation_frames(window), strict=True)
    save_animation("stepping.gif", frames, durations_ms)
    save_image("window.png", frames[-1])
    window.document.undo()
    save_image("gallery.png", capture_gallery(window))
    save_image("data.png", capture_data_dialog(window, temporary_directory / "trial.csv"))

    window.appearance.set_preference("language", "zh_CN")
    window.open_controller.open_start_page("robbins-monro")
    capture_when_idle(window)
    save_image("chinese.png", capture_at_step(window, 5))
    window.close()


if __name__ == "__main__":
    application = QApplication([])
    configure_application(application)
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as os.environ["SA_LAB_HOME"]:
        generate_images(Path(os.environ["SA_LAB_HOME"]))
