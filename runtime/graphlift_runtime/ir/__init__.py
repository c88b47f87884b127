"""The Program: typed SSA with nested blocks and symbolic sizes."""

from . import dims
from .dims import Dim, Poly, Symbol
from .nodes import Block, Node, Value
from .op import OPS, Effect, Emit, Inference, Op
from .printer import Printer
from .program import Program
from .records import fields_of, map_dims, symbols_in
from .relations import Relation, Requirement, at_most, equal
from .types import BOOL, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, ListType, Shape, TensorType, Type
from .verifier import InvalidProgram, verify
