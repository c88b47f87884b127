"""Source rewrites that make Python's constructs overloadable.

Rewritten code calls converters on a module named `_gl`, and on plain values each of them does exactly
what Python does. `pipeline` lists the passes in order, and each pass's file shows the calls it emits.
"""

from graphlift.passes.functions import convert, converted_source, is_converted, split
from graphlift.passes.modules import convert_module

__all__ = ["convert", "convert_module", "converted_source", "is_converted", "split"]
