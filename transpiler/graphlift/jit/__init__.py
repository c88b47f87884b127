"""Converting functions and Layers to programs, and saving them."""

from ..errors import ConversionError
from .cache import cache_scope, enable_to_static
from .explain import explain
from .load import TranslatedLayer, load
from .options import graph_break, ignore_module, not_to_static, options
from .save import save
from .static_function import StaticFunction, to_static
