"""`graphlift show --html`: one page that needs nothing else."""

from .document import render_page
