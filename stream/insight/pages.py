"""HTML pages that need no other file. They hold no script, and a chart is an image, so no value can act."""

from collections.abc import Mapping, Sequence
from typing import Any

import pygal
from jinja2 import Environment, PackageLoader, StrictUndefined
from pygal.style import Style

from stream.display import printable

_COLOURS = (
    "#2b6cb0",
    "#dd6b20",
    "#2f855a",
    "#b83280",
    "#6b46c1",
    "#975a16",
    "#00a3c4",
    "#c53030",
    "#718096",
    "#b7a100",
)
_SIZES = dict.fromkeys(("label_font_size", "major_label_font_size", "legend_font_size", "title_font_size"), 13)
_STYLE = Style(
    background="white", plot_background="white", font_family="sans-serif", colors=_COLOURS, opacity=1, **_SIZES
)
_MOST_LABELS = 12

Series = Mapping[str, Sequence[float | None]]


def page(template: str, **facts: Any) -> bytes:
    loader = PackageLoader("stream.insight")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["printable"] = printable
    return pages.get_template(template).render(facts).encode()


def chart(kind: str, labels: Sequence[str], series: Series, **options: Any) -> str:
    """As a data URI. `kind` and `options` are pygal's."""
    drawing = getattr(pygal, kind)(**{"style": _STYLE, "js": [], "width": 960, "height": 340} | options)
    drawing.x_labels = list(map(printable, labels))
    for name, values in series.items():
        drawing.add(printable(name), list(values))
    return str(drawing.render_data_uri())


def sparse_labels(count: int) -> dict[str, Any]:
    return {"x_labels_major_count": min(count, _MOST_LABELS), "show_minor_x_labels": False, "truncate_label": -1}


def ranking_chart(standings: Sequence[Mapping[str, Any]]) -> str:
    figures = {"separation": "separation", "mean similarity of true pairs": "mean_similarity"}
    series = {title: [each[key] for each in standings] for title, key in figures.items()}
    labels = [each["measure"] for each in standings]
    return chart("Bar", labels, series, range=(0, 1), x_label_rotation=90, legend_at_bottom=True, height=480)
