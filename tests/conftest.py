"""Settings that must be in place before NumPy and graphlift load."""

import importlib.util
import os
import tempfile

import pytest

# Tests run in a process for each core, and must neither fill nor depend on the user's code cache.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
_cache = tempfile.TemporaryDirectory(prefix="graphlift-tests-", ignore_cleanup_errors=True)
os.environ.setdefault("GRAPHLIFT_CACHE_DIR", _cache.name)

# Without llvmlite, the other tests' "native" runs are interpreted, as a user's would be.
collect_ignore = [] if importlib.util.find_spec("llvmlite") else ["native"]


@pytest.fixture(scope="session", autouse=True)
def _code_cache():
    yield
    _cache.cleanup()
