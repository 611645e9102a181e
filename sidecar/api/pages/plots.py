"""Small SVG plots, coloured by the page's style."""

import math
from collections.abc import Mapping, Sequence
from html import escape

COLOURS = ("var(--a)", "var(--b)", "var(--c)")


def dot_plot(rows: Mapping[str, Sequence[float | None]], series: Sequence[str], unit: str) -> str:
    """A line for each row and a dot for each of its values, on a logarithmic axis."""
    values = [value for row in rows.values() for value in row if value]
    if not values:
        return ""
    low, high = math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 1
    left, width, top, step = 170, 380, 34, 22
    bottom = top + step * len(rows)

    def x(value: float) -> float:
        return round(left + width * (math.log10(value) - low) / (high - low), 1)

    parts = [_legend(series, left)]
    for power in range(low, high + 1):
        at = x(10.0**power)
        parts += [
            _rule(at, top - 8, at, bottom),
            _text(at, bottom + 16, f"{10.0**power:,g} {unit}"),
        ]
    for index, (name, row) in enumerate(rows.items()):
        y = top + step * index + 4
        parts += [_text(left - 10, y + 4, name, "end"), _rule(left, y, left + width, y)]
        dots = zip(series, COLOURS, row, strict=False)
        parts += reversed(
            [_dot(x(v), y, c, f"{label}: {v:,g} {unit}") for label, c, v in dots if v]
        )
    return _svg(left + width + 50, bottom + 26, parts)


def line_plot(lines: Mapping[str, Sequence[tuple[float, float]]], x_name: str, y_name: str) -> str:
    """Both axes run from 0 to 1."""
    left, top, width, height = 50, 50, 380, 240

    def at(x: float, y: float) -> tuple[float, float]:
        return round(left + x * width, 1), round(top + (1 - y) * height, 1)

    parts = [_legend(list(lines), left), _text(0, top - 12, y_name, "start")]
    parts.append(_text(left + width / 2, top + height + 36, x_name))
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = at(tick, tick)
        parts += [_rule(left, y, left + width, y), _text(left - 8, y + 4, f"{tick:g}", "end")]
        parts += [_rule(x, top, x, top + height), _text(x, top + height + 16, f"{tick:g}")]
    for points, colour in zip(lines.values(), COLOURS, strict=False):
        path = " ".join("{},{}".format(*at(*point)) for point in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [
            _dot(*at(x, y), colour, f"{x:.2f}: {y:.2f}") for x, y in points if len(points) <= 12
        ]
    return _svg(left + width + 20, top + height + 44, parts)


def _legend(series: Sequence[str], left: int) -> str:
    parts = []
    for name, colour in zip(series, COLOURS, strict=False):
        parts += [_dot(left + 5, 10, colour, name), _text(left + 15, 14, name, "start")]
        left += 35 + 7 * len(name)
    return "".join(parts)


def _dot(x: float, y: float, colour: str, tip: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"><title>{escape(tip)}</title></circle>'


def _rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="var(--line)"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(width: int, height: int, parts: Sequence[str]) -> str:
    opening = f'<svg role="img" aria-label="A plot of the table" width="{width}"'
    return f'{opening} viewBox="0 0 {width} {height}">{"".join(parts)}</svg>'
