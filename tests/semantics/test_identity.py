"""What passes through tensor control flow is still the object, or the view, that plain Python has."""

import pytest

from tests.semantics.test_found import verdicts

CONVERTED = {
    "slice_with_a_step_from_a_tensor": """
        return v[:: t + 1]
    """,
    "result_is_an_earlier_result_on_one_path": """
        a = b = v + 1
        if t > 1:
            b = b * 2
        return a, b
    """,
    "features_of_layers_that_may_be_skipped": """
        features = []
        for k in range(4):
            if t > k:
                v = v * self.weight
            features.append(v)
        return v, features
    """,
    "two_results_are_made_one_on_one_path": """
        if t > 1:
            a = b = v + 1
        else:
            a, b = v + 1, v + 1
        return a, b
    """,
    "last_state_is_the_last_output": """
        state, outputs = v, []
        for _ in range(t):
            state = state * self.weight
            outputs.append(state)
        return outputs, state
    """,
    "list_repeats_a_tensor_until_it_changes": """
        a, seen = v + 1, [v]
        for i in range(t + 2):
            if i == 2:
                a = a + 1
            seen.append(a)
        return seen
    """,
    "same_code_makes_a_tensor_on_each_trip_of_two_loops": """
        seen = []
        for _ in range(t):
            outer = v + 1
            for _ in range(t):
                seen += [outer, v + 2]
        return seen
    """,
    "previous_and_present_state": """
        h = c = v * 0
        for i in range(t):
            c = h
            if i != 1:
                h = h + 1
        return h, c
    """,
    "first_row_that_passes": """
        for row in x:
            if row.sum() > 0:
                return row
        return v
    """,
    "rows_that_pass": """
        return [row for row in x * 2 if row.sum() > 0], [row for row in x if row.sum() <= 0]
    """,
    "view_shrinks_in_a_loop": """
        while len(v) > t:
            v = v[1:]
        return v
    """,
    "views_overlap_and_their_base_is_dropped": """
        m = x * self.weight
        a, b = (m[:, 1:], m.T) if t > 1 else (m[:, :2] + 1, m.T)
        return a, b
    """,
    "view_comes_before_its_base": """
        m = v * 2
        return (m[1:] if t > 1 else m[:2]), m[::2], m
    """,
    "view_of_a_view_comes_before_another_view": """
        m = x * 2
        return m.T[:], m[:, 1]
    """,
    "view_of_a_picked_view": """
        m = x * 2
        picked = m.T if t > 1 else m.T + 1
        return picked[int(t) % 3], m
    """,
    "view_of_an_argument_that_is_written": """
        v[0] = 5
        return v[1:] if t > 1 else v[:2].detach()
    """,
    "reshape_is_a_view_on_one_path_and_a_copy_on_the_other": """
        return (x[:, :2] if t > 1 else x).reshape([-1])
    """,
    "reshape_of_a_picked_tensor_beside_its_source": """
        m = x * self.weight
        flat = (m.T if t > 1 else m).reshape([-1])
        return flat[1:], flat, m[:, 1:]
    """,
    "state_is_a_view_on_some_paths": """
        if t > 1:
            self.state = self.buffer[::-1]
    """,
    "two_attributes_are_one_tensor_on_some_paths": """
        if t > 1:
            self.state = self.memo = v + 1
    """,
    "result_is_the_state_on_some_paths": """
        self.state = self.state + v
        return self.state if t > 1 else v * 2
    """,
    "item_of_a_grown_list": """
        stack = [v]
        for _ in range(t):
            stack.append(stack[-1] + 1)
        return stack[0], stack[-1], stack.pop()
    """,
    "grown_list_is_printed_and_returned": """
        ys = []
        for i in range(t):
            ys.append((i, v[1:] if i else v[:2] + 1, None if i else 0.5))
        print(ys)
        return ys
    """,
    "new_dict_on_each_trip": """
        steps = []
        for i in range(t):
            step = {"index": i, "value": v + i}
            steps.append(step)
        return steps
    """,
    "list_is_another_result_on_one_path": """
        a = [v + 1]
        b = a if t > 1 else [v + 2]
        return a, b, a is b
    """,
    "class_of_a_picked_parameter": """
        w = self.weight if t > 1 else v
        return isinstance(w, type(self.weight)), type(w) is gl.Tensor, w.__class__.__name__
    """,
    "attributes_of_a_picked_parameter": """
        w = self.weight if t > 1 else v + 1
        return w.persistable, getattr(w, "need_clip", 7), hasattr(w, "optimize_attr")
    """,
    "attribute_of_a_tensor_that_one_path_replaces": """
        a = v + 1
        a.gain = 3
        if t > 1:
            a = a * 2
        return getattr(a, "gain", 1)
    """,
    "attribute_that_no_path_has": """
        while v.sum() < 5:
            v = v + 1
        return getattr(v, "logits", v), isinstance(v, (list, tuple)), isinstance(v, gl.Tensor)
    """,
    "picked_tensor_is_a_key": """
        a, b = v + 1, v + 2
        return {a: 1, b: 2}.get(a if t > 1 else b, 0)
    """,
    "picked_tensor_stops_its_gradient": """
        a = v * self.weight
        for _ in range(t):
            a = a * self.weight
        a.stop_gradient = True
        return a * self.weight
    """,
    "gradient_of_a_picked_parameter": """
        w = self.weight if t > 1 else v + 1
        return w.grad is None
    """,
}
REFUSED = {
    "one_dict_is_listed_on_each_trip": """
        step, steps = {"value": v + 1}, []
        for _ in range(t):
            steps.append(step)
        return steps
    """,
    "listed_dict_is_also_a_result": """
        best, steps = {"value": v}, []
        for i in range(t):
            best = {"value": v + i}
            steps.append(best)
        return steps, best
    """,
    "two_new_lists_are_one_on_one_path": """
        if t > 1:
            a = b = [v + 1]
        else:
            a, b = [v + 1], [v + 1]
        return a, b
    """,
    "attribute_is_set_on_a_picked_tensor": """
        a = v + 1
        b = a if t > 1 else v + 2
        b.gain = 3
        return getattr(a, "gain", 1)
    """,
    "parameter_is_frozen_on_one_path": """
        if t > 1:
            self.weight.stop_gradient = not self.weight.stop_gradient
        return self.weight.stop_gradient
    """,
}


@pytest.mark.parametrize("mode", ["interpreter", "native", "gradients"])
@pytest.mark.parametrize("name", CONVERTED)
def test_converts_exactly(name, mode):
    assert verdicts(CONVERTED[name], mode) == {("converted", "")}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_or_runs_as_python(name):
    assert all(verdict.kind.startswith("refused") for verdict in verdicts(REFUSED[name], "interpreter"))
    assert verdicts(REFUSED[name], "breaks") == {("converted", "")}
