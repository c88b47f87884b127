"""Models in memory and in files."""

from .file import SUFFIX, read_model, write_model
from .model import MAIN_METHOD, Method, Model, Slot, Tree, distinct_names, leaves, map_leaves
from .staging import staged
