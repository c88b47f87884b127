"""The native backend: a whole Program as one function of machine code. See docs/native.md."""

from graphlift_runtime.native.executable import Executable, compile_program
