"""What a case file imports: the `scenario` decorator, `t` and `attempt`."""

import numpy as np

import graphlift as paddle

LEVELS = ("default", "graph", "export")


def scenario(level):
    """Mark `case(convert)` as a scenario; `level` is the most that must work."""
    if level not in LEVELS:
        raise ValueError(f"level must be one of {LEVELS}, not {level!r}")

    def mark(case):
        case.scenario_level = level
        return case

    return mark


def t(value, dtype=None):
    """Make a tensor. Python floats give float32; NumPy values keep their dtype."""
    array = np.array(value, dtype=dtype)
    from_numpy = isinstance(value, (np.ndarray, np.generic))
    if dtype is None and not from_numpy and array.dtype == np.float64:
        array = array.astype("float32")
    return paddle.to_tensor(array)


def attempt(function, *args, **kwargs):
    """Return the call's result, or the type name of the exception it raised."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
