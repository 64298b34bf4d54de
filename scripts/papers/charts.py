"""An experiment's charts, as one page."""

from collections.abc import Mapping
from pathlib import Path

import click
from markupsafe import Markup


def write_charts(path: Path, charts: Mapping[str, str]) -> None:
    """`charts` are data URIs, by title."""
    figure = Markup('<h2>{0}</h2><img src="{1}" alt="{0}" width="960">\n')
    path.write_text(
        '<!doctype html><meta charset="utf-8">\n' + "".join(figure.format(*each) for each in charts.items()), "utf-8"
    )
    click.echo(f"\nThe charts are in {path}")
