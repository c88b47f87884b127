"""Makes a failing program small."""

import ast
import copy


def shrink(source, still_fails):
    """The smallest source found, by dropping and unwrapping one piece at a time, that `still_fails`."""
    tree, position, is_smaller = ast.parse(source), 0, False
    while True:
        trial = copy.deepcopy(tree)
        edits = list(_edits(trial.body[0].body[0]))
        if position >= len(edits):
            if not is_smaller:
                return ast.unparse(tree) + "\n"
            position, is_smaller = 0, False
            continue
        parent, field, replacement = edits[position]
        setattr(parent, field, replacement)
        if _compiles(text := ast.unparse(trial) + "\n") and still_fails(text):
            tree, is_smaller = trial, True
        else:
            position += 1


def _compiles(text):
    try:
        return compile(text, "", "exec")
    except SyntaxError:
        return None


def _edits(function):
    """`(node, field, a smaller value)`, with those that remove most first."""
    nodes = list(ast.walk(function))
    for node in nodes:
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            for n, statement in reversed(list(enumerate(block if isinstance(block, list) else ()))):
                if not _ends_a_loop(statement):
                    inner = [getattr(statement, name, None) for name in ("body", "orelse")]
                    for kept in ([], *filter(None, inner)):
                        yield node, field, block[:n] + kept + block[n + 1 :]
    for node in nodes:
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.expr) and not _ends_a_loop(value) and field not in ("func", "target"):
                for part in ast.iter_child_nodes(value):
                    part = part.value if isinstance(part, ast.Attribute) and field != "value" else part
                    if isinstance(part, ast.expr):
                        yield node, field, part
        if isinstance(node, ast.Tuple):
            for n in range(len(node.elts)):
                yield node, "elts", node.elts[:n] + node.elts[n + 1 :]


def _ends_a_loop(node):
    """Whether this counts or tests the trips of a `while`, which would be endless without it."""
    head = node.test if isinstance(node, ast.If) else node
    is_block = hasattr(head, "body") and not isinstance(head, ast.expr)
    return not is_block and "trips" in ast.unparse(head)
