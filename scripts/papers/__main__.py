import click

from scripts.papers.positional import positional
from scripts.papers.strings import strings

click.Group(commands=[positional, strings], help="The papers' experiments, on data made as they describe theirs.")()
