"""A theorem and its conditions as rich text with typeset requirements, and as plain text."""

import math
from collections.abc import Mapping
from functools import lru_cache
from html import escape

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from sa_core.common.i18n import _
from sa_core.engine.results.convergence_conditions import (
    ConvergenceCondition,
    Theorem,
    describe_guarantee,
)
from sa_gui.widgets.controls import format_colored, format_muted_text
from sa_gui.widgets.icons import format_inline_icon
from sa_gui.widgets.png_encoding import encode_data_url
from sa_gui.widgets.theme import current_theme


def describe_theorem(theorem: Theorem, conditions: list[ConvergenceCondition]) -> list[str]:
    """Return the content of `format_theorem` as lines of plain text."""
    return [*_format_theorem_heading(theorem, conditions), *map(str, conditions), *theorem.notes]


def format_theorem(
    theorem: Theorem,
    conditions: list[ConvergenceCondition],
    svg_by_formula: Mapping[str, bytes],
    pixel_ratio: float,
) -> str:
    """Return HTML blocks: the theorem's name and verdict, a row per condition, and its notes.

    A formula that is missing from `svg_by_formula` is shown as plain text.
    """
    name, verdict = _format_theorem_heading(theorem, conditions)
    heading = f"{format_colored(name, current_theme.foreground)} &nbsp; {escape(verdict)}"
    notes = format_muted_text(" ".join(theorem.notes))
    if not conditions:
        return f"<div>{heading}{notes}</div>"
    rows = "".join(
        _format_row(condition, svg_by_formula.get(condition.requirement.latex), pixel_ratio)
        for condition in conditions
    )
    table = f'<div>{heading}</div><table cellspacing="0">{rows}</table>'
    return f"{table}<div>{notes}</div>" if theorem.notes else table


def _format_theorem_heading(
    theorem: Theorem, conditions: list[ConvergenceCondition]
) -> tuple[str, str]:
    if not theorem.name:
        return _("No theorem applies"), ""
    return theorem.name, describe_guarantee(conditions)


def _format_row(condition: ConvergenceCondition, svg: bytes | None, pixel_ratio: float) -> str:
    if condition.is_satisfied is None:
        color = current_theme.muted_color
        icon = format_colored("?", color)
    else:
        color = current_theme.success_color if condition.is_satisfied else current_theme.error_color
        icon = format_inline_icon("check" if condition.is_satisfied else "cross", color)
    requirement = condition.requirement
    formula = escape(requirement.formula)
    if svg:
        formula = f'<img {_rasterize_svg(svg, pixel_ratio)} alt="{formula}" align="middle">'
    leading_cells = (
        icon,
        escape(_(requirement.template)).format(formula=formula),
        format_colored(condition.status_label, color),
    )
    cells = "".join(
        f'<td valign="middle" style="padding: 1px 8px 1px 0; white-space: nowrap">{cell}</td>'
        for cell in leading_cells
    )
    return f'<tr>{cells}<td valign="middle">{escape(condition.reason)}</td></tr>'


@lru_cache(maxsize=32)
def _rasterize_svg(svg: bytes, pixel_ratio: float) -> str:
    """Return the src, width and height attributes of an HTML image of `svg`."""
    renderer = QSvgRenderer(svg)
    svg_size = renderer.viewBoxF().size()
    width, height = math.ceil(svg_size.width()), math.ceil(svg_size.height())
    image = QImage(
        round(width * pixel_ratio), round(height * pixel_ratio), QImage.Format.Format_ARGB32
    )
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        renderer.render(painter, QRectF(image.rect()))
    return f'src="{encode_data_url(image)}" width="{width}" height="{height}"'
