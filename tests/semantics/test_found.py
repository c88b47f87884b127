"""Small programs that the fuzzer once caught the converter out with. None may give a wrong result."""

import textwrap

import pytest

from tests.fuzz.converter_modes import judge
from tests.fuzz.converter_programs import HEADER

# Each seed gives other inputs and other changes of state; the last has an InputSpec.
SEEDS = (0, 1, 2, 7)
CONVERTED = {
    "written_on_one_path_and_rebound_on_the_other": """
        a = v + 1
        if t > 1:
            a[1] = 0
        else:
            a += 2
        return a
    """,
    "deleted_where_it_may_be_unbound": """
        if t > 1:
            u = v
        del u
    """,
    "outside_list_keeps_its_tensors": """
        items[0] = SHARED.v
        for _ in range(t):
            items.append(v + 1)
    """,
    "outside_list_is_not_swapped_for_a_copy": """
        if self.memo is None:
            self.memo = HISTORY
        if t > 2:
            self.memo = []
        HISTORY.append(v)
    """,
    "view_is_stored_before_its_base": """
        m = x * 2
        self.state, self.memo = m[0], m
    """,
    "two_views_of_one_base_are_stored": """
        m = x * 2
        self.state, self.memo = m[0], m.T
    """,
    "argument_is_written_on_some_paths": """
        if t > 1:
            v = v + 1
        v[0] = 7
        return v
    """,
    "list_of_run_time_length_is_printed": """
        ns = []
        for i in range(t):
            ns.append((i, v + i))
        print(ns)
    """,
    "alternatives_are_printed_as_they_were": """
        o = [1] if t > 1 else items
        print(o)
        items.append(v)
    """,
    "list_is_reached_through_a_function": """
        def note():
            note.seen.append(1)
        note.seen = []
        if t > 1:
            note()
        return len(note.seen)
    """,
    "list_is_reached_through_a_class": """
        class Notes:
            seen = []
        if t > 1:
            Notes.seen.append(1)
        return len(Notes.seen)
    """,
    "tensor_is_reached_through_a_view_of_a_dict": """
        a = v + 1
        values = {0: a}.values()
        if t > 1:
            for q in values:
                q[0] = 9
        return a
    """,
    "object_is_reached_as_a_key": """
        box = Box(v)
        table = {box: 1}
        if t > 1:
            for key in table:
                key.k += 1
        return box.k
    """,
    "exit_is_on_a_path_not_taken": """
        if t > 9:
            raise SystemExit
        return v + 1
    """,
    "method_of_a_list_that_a_tensor_picks": """
        picked = items if t > 1 else HISTORY
        picked.append(v)
    """,
    "as_many_outputs_as_results_but_other_ones": """
        m, b = x * 2, v + 1
        return m[int(t) % len(m)], b, int(t), b, m
    """,
}
REFUSED = {
    "reshape_is_a_view_on_some_paths": """
        m = gl.stack([v, v + 1])
        z = m.T if t > 1 else m.T * 1
        z.reshape([6])[0] = 9
        return z
    """,
    "view_of_a_dict_whose_keys_differ": """
        d = {"p": v}
        keys = d.keys()
        if t > 1:
            d["q"] = v
        return len(keys)
    """,
    "generator_counts_items_that_a_break_leaves": """
        seen = []
        def counted():
            for i in range(4):
                seen.append(i)
                yield i
        for i in counted():
            if t <= i:
                break
        return len(seen)
    """,
    "item_is_written_after_the_loop_that_listed_it": """
        a, ys = v + 1, []
        for _ in range(t):
            a = a + 1
            ys.append(a)
        a[0] = 9
        return ys
    """,
    "item_is_written_two_trips_later": """
        a, b, ys = v + 1, v + 2, []
        for i in range(t):
            b[0] = 9
            a, b = v + i, a
            ys.append(a)
        return ys
    """,
    "item_of_a_rebuilt_list_is_written": """
        a, ys = v + 1, []
        for _ in range(t):
            ys = ys + [a]
        a[0] = 9
        return ys
    """,
}


def verdicts(body, mode):
    source = HEADER + textwrap.indent(textwrap.dedent(body), " " * 8)
    return {judge(source, seed, mode) for seed in SEEDS}


@pytest.mark.parametrize("name", CONVERTED)
def test_converts_exactly(name):
    assert verdicts(CONVERTED[name], "interpreter") == {("converted", "")}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_or_runs_as_python(name):
    assert not any(verdict.is_fault for verdict in verdicts(REFUSED[name], "interpreter"))
    assert verdicts(REFUSED[name], "breaks") == {("converted", "")}
