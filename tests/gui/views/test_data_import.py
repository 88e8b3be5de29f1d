import threading
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QTableWidget

import sa_core
from sa_core.data import FileSource
from sa_core.data.parse_candidates import ParseCandidate
from sa_core.experiment.editing.data_import import replace_format_setting
from sa_core.experiment.editing.table_preview import build_candidate_previews
from sa_gui.dialogs.data_import import DataImportDialog
from sa_gui.dialogs.data_import.candidate_selector import CandidateDialog
from tests.builders import build_experiment

AMBIGUOUS_TEXT = "<b>rooms\trent\n2\t850\n3\t1.200\n4\t1.450\n"
EXPERIMENT_TEXT = """format = 1
steps = 10
[problem]
kind = "mean"
data = { kind = "file", path = "t.csv" }  # rents
[[method]]
"""


@pytest.fixture
def open_dialog(driver, tmp_path):
    dialogs = []

    def open_dialog(text, previous_experiment=None):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        dialogs.append(DataImportDialog(driver.window, tmp_path / "t.csv", previous_experiment))
        dialogs[-1].show()
        driver.wait_until(dialogs[-1].line_picker.table.rowCount)
        driver.wait_until(dialogs[-1].progress_bar.isHidden)
        return dialogs[-1]

    yield open_dialog
    for dialog in dialogs:
        dialog.reject()


def read_column(table, column):
    return [table.item(row, column).text() for row in range(table.rowCount())]


def read_line_labels(table):
    return [table.verticalHeaderItem(row).text() for row in range(table.rowCount())]


def click_line(driver, dialog, key, line):
    driver.click_widget(dialog.line_picker.key_buttons[key])
    table = dialog.line_picker.table
    item = table.item(read_line_labels(table).index(str(line)), 0)
    table.scrollToItem(item)
    position = table.visualItemRect(item).center()
    driver.qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=position)
    driver.wait_until(dialog.progress_bar.isHidden)


def wait_for_roles(driver, dialog, expected):
    driver.wait_until(lambda: read_column(dialog.line_picker.table, 0) == expected.split())


def find_card(chooser, cell_text):
    """Return the only card whose preview has `cell_text` in its last column."""
    tables = {card: card.findChild(QTableWidget) for card in chooser.cards}
    (card,) = (
        card
        for card, table in tables.items()
        if cell_text in read_column(table, table.columnCount() - 1)
    )
    return card


def test_clicked_lines_select_header_and_rows(driver, open_dialog):
    text = "a,b\n<i>x,y\n90,70\n1,2\n3,NA\n5,7\n6,9\n80,10\n"
    dialog = open_dialog(text)
    assert read_column(dialog.line_picker.table, 1) == text.splitlines()
    click_line(driver, dialog, "header_line", 2)
    click_line(driver, dialog, "first_line", 4)
    click_line(driver, dialog, "last_line", 7)
    wait_for_roles(driver, dialog, "skipped header skipped data dropped data data skipped")
    assert read_line_labels(dialog.preview_table) == ["4", "5", "6", "7"]
    experiment = dialog.experiment
    assert experiment.problem.dataset.column_names == ("<i>x", "y")
    assert experiment.problem.dataset.values.tolist() == [[1, 2], [5, 7], [6, 9]]

    dialog = open_dialog(text, experiment)
    assert dialog.experiment == experiment
    assert dialog.line_picker.key_buttons["last_line"].text() == "Last line 7"
    driver.click_widget(dialog.line_picker.reset_button)
    assert dialog.line_picker.key_buttons["last_line"].text() == "Last line"


def test_long_file_lists_both_ends_and_is_read_off_the_gui_thread(driver, open_dialog, monkeypatch):
    threads = set()
    open_path = Path.open

    def record_thread(path, *arguments, **options):
        if path.name == "t.csv" and "w" not in options.get("mode", ""):
            threads.add(threading.current_thread())
        return open_path(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", record_thread)
    dialog = open_dialog("x,y\n" + "".join(f"{i % 7},{i % 5}\n" for i in range(999)))
    labels = read_line_labels(dialog.line_picker.table)
    assert labels[98:103] + labels[-1:] == ["99", "100", "…", "901", "902", "1000"]
    driver.qtbot.keyClick(dialog.problem_combo, Qt.Key.Key_Home)
    click_line(driver, dialog, "last_line", 990)
    assert dialog.experiment.problem.dataset.values.tolist() == [[i % 7] for i in range(989)]
    assert threads
    assert threading.main_thread() not in threads


def test_na_values_and_thousands_fields(driver, open_dialog):
    dialog = open_dialog(AMBIGUOUS_TEXT + "5\t-999\n6\tvoid\n")
    fields = dialog.format_fields
    for _ in range(fields.combos["thousands"].findData(".")):
        driver.qtbot.keyClick(fields.combos["thousands"], Qt.Key.Key_Down)
    driver.qtbot.keyClicks(fields.na_values_field, "-999; void")
    driver.qtbot.keyClick(fields.na_values_field, Qt.Key.Key_Return)
    wait_for_roles(driver, dialog, "header data data data dropped dropped")
    assert dialog.isVisible()
    assert dialog.experiment.problem.dataset.values[:, 1].tolist() == [850, 1200, 1450]
    assert dialog.experiment.data_file.na_values == ("-999", "void")


def test_held_out_rows_are_marked_as_data(driver, open_dialog, tmp_path):
    text = "x,y\n1,2\n2,5\n3,NA\n4,7\n5,1\n6,3\n7,3\n"
    (tmp_path / "t.csv").write_text(text)
    data = {"kind": "file", "path": tmp_path / "t.csv"}
    problem = {"kind": "regression", "data": data, "target": "y", "holdout": 0.4}
    dialog = open_dialog(text, build_experiment(problem))
    wait_for_roles(driver, dialog, "header data data dropped data data data data")


def test_clicking_parse_candidate_resolves_ambiguous_table(driver, open_dialog):
    dialog = open_dialog(AMBIGUOUS_TEXT)
    assert not dialog.ok_button.isEnabled()
    assert find_card(dialog.candidate_selector, "1.2").isVisible()
    labels = dialog.candidate_selector.findChildren(QLabel)
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    driver.click_widget(find_card(dialog.candidate_selector, "1200").button)
    driver.wait_until(dialog.ok_button.isEnabled)
    assert dialog.experiment.problem.dataset.values[:, 1].tolist() == [850, 1200, 1450]
    assert (dialog.candidate_selector.isVisible(), dialog.preview_table.isVisible()) == (
        False,
        True,
    )


def test_saved_parse_candidate_reopens_without_prompt(open_dialog, tmp_path):
    (tmp_path / "t.csv").write_text(AMBIGUOUS_TEXT, encoding="utf-8")
    data = {"kind": "file", "path": tmp_path / "t.csv"}
    checksum = FileSource.from_table(data | {"thousands": "."}).sheet.checksum
    experiment = build_experiment({"kind": "mean", "data": data | {"checksum": checksum}})
    dialog = open_dialog(AMBIGUOUS_TEXT, experiment)
    assert dialog.experiment.problem.dataset.values[:, 1].tolist() == [850, 1200, 1450]


def test_fix_button_excludes_column_that_drops_a_class(driver, open_dialog):
    rows = "1,5,a\n2,3,a\n4,8,a\n3,1,a\n3,,b\n5,,b\n"
    dialog = open_dialog("x,z,label\n" + rows)
    (card,) = dialog.candidate_selector.cards
    driver.click_widget(card.button)
    driver.wait_until(dialog.ok_button.isEnabled)
    dataset = dialog.experiment.problem.dataset
    assert (dataset.column_names, len(dataset.values)) == (("x", "label"), 6)


def test_opening_experiment_with_ambiguous_table_offers_parse_candidates(driver, tmp_path):
    (tmp_path / "t.csv").write_text(AMBIGUOUS_TEXT, encoding="utf-8")
    path = tmp_path / "e.toml"
    path.write_text(EXPERIMENT_TEXT)
    document = driver.window.document
    initial_state = document.state
    driver.handle_next_dialog(CandidateDialog, CandidateDialog.reject)
    driver.window.open_controller.open_source(path)
    assert document.state is initial_state

    driver.handle_next_dialog(
        CandidateDialog,
        lambda dialog: driver.click_widget(find_card(dialog.selector, "1200").button),
    )
    driver.window.open_controller.open_source(path)
    assert (document.is_modified, path.read_text()) == (True, EXPERIMENT_TEXT)
    driver.trigger_action("Save")
    driver.wait_until(lambda: not document.is_modified)
    assert sa_core.load(path).problem.dataset.values[:, 1].tolist() == [850, 1200, 1450]
    assert "# rents" in path.read_text()


def test_parse_candidate_previews_show_first_difference(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "1,2\n" * 500 + "3,-5\n4,6\n")
    candidates = [ParseCandidate("", {"na_values": na_values}) for na_values in (["NA"], ["-5"])]
    candidates.append(ParseCandidate("", {"decimal": "?"}))
    original, masked, invalid = build_candidate_previews({"path": tmp_path / "t.csv"}, candidates)
    assert original.result.line_numbers == masked.result.line_numbers == [499, 500, 501, 502, 503]
    assert (original.result.columns[1].cells[3], str(masked.result.columns[1].cells[3])) == (
        -5,
        "nan",
    )
    assert invalid.result.path == ("decimal",)


@pytest.mark.parametrize(
    ("settings", "key", "value", "retained_keys"),
    [
        ({"header": False, "first_line": 2, "last_line": 9}, "header_line", 2, ["last_line"]),
        ({"header_line": 1, "first_line": 5}, "last_line", 4, ["header_line"]),
        ({"header_line": 1, "last_line": 5}, "first_line", 5, ["header_line", "last_line"]),
        ({"header_line": 1, "decimal": ","}, "sheet", "New", ["decimal"]),
        ({"decimal": ","}, "thousands", ",", []),
    ],
)
def test_setting_replaces_contradictory_keys(settings, key, value, retained_keys):
    expected = {name: settings[name] for name in retained_keys} | {key: value}
    assert replace_format_setting(settings, key, value) == expected
