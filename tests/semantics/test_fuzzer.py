"""Random programs convert exactly, and the fuzzer notices when the converter is made wrong."""

import collections

import pytest

from graphlift.tracing import guards, journal
from graphlift_runtime.interpreter.frame import Frame
from tests.fuzz.converter import check, shrunk
from tests.fuzz.converter_programs import program

PROGRAMS = 100
# owner, attribute, a faulty replacement
PLANTED = {
    "the merge misses changes to containers": (journal.ContentsPlace, "has_changed", lambda place: False),
    "what is read is not guarded": (guards.Guards, "check", lambda *arguments: None),
    "buffers are reused while in use": (Frame, "owns", lambda frame, slot: is_writable(frame[slot])),
}


def is_writable(item):
    return isinstance(item, list) or item.flags.writeable


def test_random_programs_convert_exactly():
    found = [(seed, mode, verdict) for seed in range(PROGRAMS) for mode, verdict in check(seed).items()]
    assert [finding for finding in found if finding[2].is_fault] == []
    kinds = collections.Counter(verdict.kind for _, mode, verdict in found if mode == "interpreter")
    assert kinds["converted"] >= 0.95 * PROGRAMS


def first_wrong(seeds):
    for seed in seeds:
        if (verdict := check(seed, ["interpreter"])["interpreter"]).kind == "wrong":
            return seed, verdict
    pytest.fail("no program gave a wrong result")


@pytest.mark.parametrize("fault", PLANTED)
def test_planted_fault_is_found(fault, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(*PLANTED[fault])
        seed, _ = first_wrong(range(PROGRAMS))
    assert not check(seed, ["interpreter"])["interpreter"].is_fault


def test_failure_is_shrunk(monkeypatch):
    monkeypatch.setattr(*PLANTED["what is read is not guarded"])
    seed, verdict = first_wrong(range(PROGRAMS))
    assert len(shrunk(seed, "interpreter", verdict)) < len(program(seed)) / 2
