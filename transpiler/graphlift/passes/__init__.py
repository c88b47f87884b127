"""Source rewrites that make Python's constructs overloadable.

Rewritten code calls converters on a module named `_gl`, and on plain values each of them does exactly
what Python does. `pipeline` lists the passes in order, and each pass's file shows the calls it emits.

Passes tell later ones what they know through attributes on nodes:

    owns            an outlined def or lambda, and the variables that are its own (`build.outlined`)
    free            the variables that an outlined def takes from outside (`declarations`)
    is_test         an expression of which only the truth is used (`build.as_test`)
    is_loop_exit    the `if ...: break` that ends a lowered `for` (`flow.loop_exit`)
    jump            a flag assignment, and the kind of jump that it stands for (`jumps`)
    may_be_unbound  a read that may come before any assignment (`unbound`)
"""

from graphlift.passes.functions import convert, converted_source, is_converted, split
from graphlift.passes.modules import convert_module

__all__ = ["convert", "convert_module", "converted_source", "is_converted", "split"]
