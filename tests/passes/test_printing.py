"""The text of converted functions and modules."""

import textwrap
import warnings

import pytest

from graphlift import passes
from tests.passes.harness import load


def assert_prints(text, expected):
    assert passes.converted_source(load(text)["f"].__code__) == textwrap.dedent(expected).lstrip("\n")


def test_loop_with_break_and_slice_write():
    text = """
        def f(rows, out, limit=3):
            '''Fill `out`.'''
            for i, row in enumerate(rows):
                if row.sum() > limit and i:
                    break
                scaled = row * 2
                out[i, 1:] = scaled
            return out
    """
    expected = '''
        def f(rows, out, limit=3):
            """Fill `out`."""
            stopped = False

            def for_body(item):
                i, row = item

                def if_true():
                    nonlocal stopped
                    stopped = True

                def if_false():
                    scaled = row * 2
                    _gl.set_value(scaled, out, _gl.index[i, 1:])

                _gl.if_(_gl.both(_gl.call(row.sum)() > limit, lambda: i), if_true, if_false)

            _gl.for_(_gl.call(enumerate)(rows), for_body, until=lambda: stopped)
            return out
    '''
    assert_prints(text, expected)


def test_guard_clause_needs_no_flag():
    text = """
        def f(x):
            if x < 0:
                return -x
            return x
    """
    expected = """
        def f(x):
            result = _gl.UNSET

            def if_true():
                nonlocal result
                result = -x

            def if_false():
                nonlocal result
                result = x

            _gl.if_(x < 0, if_true, if_false)
            return result
    """
    assert_prints(text, expected)


def test_a_variable_set_after_a_jump_is_not_carried_between_trips():
    text = """
        def f(xs, log):
            for x in xs:
                if x:
                    if x > 1:
                        continue
                    y = 1
                else:
                    y = 2
                log(y)
    """
    assert "def for_body(x):\n        y: object\n" in passes.converted_source(load(text)["f"].__code__)


def test_a_loop_that_yields_stays_python():
    text = """
        def f(n):
            while n > 0:
                yield n
    """
    expected = """
        def f(n):
            while _gl.concrete(n > 0):
                yield n
    """
    assert_prints(text, expected)


MODULE = '''#!/usr/bin/env python
# coding: {encoding}
"""模型."""
from __future__ import annotations

class 网络:
\tdef forward(self, x: Tensor[int] = -1) -> Missing:
\t\treturn "正" if x > 0 else "负"

match 网络().forward(), 1:
\tcase [str() as sign, *_] if sign:
\t\tSIGN = sign
'''


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("gbk", "\r\n"), ("utf-8-sig", "\r\n")])
def test_module_keeps_its_preamble_and_converts_again(tmp_path, encoding, newline):
    path = tmp_path / "my model.py"
    path.write_text(MODULE.format(encoding=encoding.removesuffix("-sig")), encoding, newline=newline)
    for _ in range(2):
        text = passes.convert_module(path)
        assert text.splitlines()[:4] == [
            "#!/usr/bin/env python",
            '"""模型."""',
            "from __future__ import annotations",
            "from graphlift import converters as _gl",
        ]
        assert text.count("_gl") == 2
        module = load(text)
        assert (module["SIGN"], module["网络"]().forward(1)) == ("负", "正")
        assert module["网络"].forward.__annotations__ == {"x": "Tensor[int]", "return": "Missing"}
        path.write_text(text, "utf-8")


def test_module_keeps_a_variable_until_its_function_ends(tmp_path):
    text = """
        import os, tempfile

        def f(is_scratch):
            if is_scratch:
                folder = tempfile.TemporaryDirectory()
                path = folder.name
            return os.path.isdir(path)
    """
    path = tmp_path / "scratch.py"
    path.write_text(textwrap.dedent(text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)
        assert load(passes.convert_module(path))["f"](True) is True


def test_module_drops_its_asserts_when_optimised(tmp_path):
    path = tmp_path / "checked.py"
    path.write_text("def f(x):\n    assert x > 0, 'low'\n    return x\n")
    plain, optimised = {}, {}
    for level, names in enumerate((plain, optimised)):
        exec(compile(passes.convert_module(path), "checked.py", "exec", optimize=level), names)
    assert optimised["f"](-1) == -1
    with pytest.raises(AssertionError, match="low"):
        plain["f"](-1)


def test_awkward_literals_survive_printing(tmp_path):
    values = r"""
        'ends in a quote"'
        def f(x=1):
            "a \\ and \r and \"\"\""
            return f"{x!r:>{x}}'\"\n{{", -1 ** 2, (-1) ** 2, 1e999, (1).real, b"\xff", {(1, 2): 3}[(*[1], 2)]
    """
    path = tmp_path / "literals.py"
    path.write_text(textwrap.dedent(values))
    original, rewritten = load(values), load(passes.convert_module(path))
    assert rewritten["f"]() == original["f"]()
    assert (rewritten["__doc__"], rewritten["f"].__doc__) == (original["__doc__"], original["f"].__doc__)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("def f(:\n", SyntaxError, "bad.py, line 1"),
        ("def f():\n    break\n", SyntaxError, "bad.py, line 2"),
        ("class A:\n  def f(s, __x):\n    return _A__x\n", ValueError, "line 2: `__x` is also written"),
        ("import os as _gl\n", ValueError, "assigns the name `_gl`"),
    ],
)
def test_bad_modules_are_refused(tmp_path, text, error, message):
    path = tmp_path / "bad.py"
    path.write_text(text)
    with pytest.raises(error) as caught:
        passes.convert_module(path)
    assert message in str(caught.value)
