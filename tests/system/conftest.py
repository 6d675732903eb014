"""Fixtures that make fabrics. harness/__init__.py shows how a test uses them."""

import signal
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("harness")

from harness import Ibsim, QsmSim  # noqa: E402

signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that fixtures still clean up.


def fabrics(kind):
    with ExitStack() as stack:
        def make(topology, *options):
            fabric = kind(topology, *options)
            stack.callback(fabric.close)
            stack.callback(fabric.print_logs)  # pytest shows them if the test has failed.
            fabric.start()
            return fabric
        yield make


@pytest.fixture
def on_ibsim():
    yield from fabrics(Ibsim)


@pytest.fixture
def on_qsm_sim():
    yield from fabrics(QsmSim)


@pytest.fixture(params=[Ibsim, QsmSim], ids=["ibsim", "qsm-sim"])
def on_either(request):
    yield from fabrics(request.param)
