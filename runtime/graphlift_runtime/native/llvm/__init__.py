"""Write LLVM IR as text, compile it and load it. Nothing here knows about Programs."""

from graphlift_runtime.native.llvm.builder import Builder, Variable
from graphlift_runtime.native.llvm.compiler import Library, compile_object, load_library
from graphlift_runtime.native.llvm.target import Target, host_target
from graphlift_runtime.native.llvm.types import BOOL, BYTES, F32, F64, I8, I32, I64, U64, Type, pointer_to
from graphlift_runtime.native.llvm.values import Index, Operand, Value
