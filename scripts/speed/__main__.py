import click

from scripts import speed
from scripts.speed.batch import batch, start_up
from scripts.speed.live import live
from scripts.speed.paths import paths
from scripts.speed.scale import scale, wide

click.Group(commands=[batch, live, paths, scale, start_up, wide], help=speed.__doc__)()
