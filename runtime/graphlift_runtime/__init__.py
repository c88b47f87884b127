"""Runs saved graphlift programs. It never imports `graphlift`."""

from .errors import ModelError, RunError
from .predictor import Predictor
from .version import VERSION as __version__
