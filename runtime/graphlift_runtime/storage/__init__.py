"""Models in memory and in files."""

from .model import MAIN_METHOD, Method, Model, Slot, Tree, leaves, map_leaves
