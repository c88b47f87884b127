"""Paddle's static-graph API: build a Program by calling tensor functions, then run it."""

from ..framework import amp
from ..tracing.spec import InputSpec
from . import nn
from .executor import Executor
from .program import (
    Program,
    data,
    default_main_program,
    default_startup_program,
    disable_static,
    enable_static,
    in_dynamic_mode,
    program_guard,
)
from .strategy import BuildStrategy
