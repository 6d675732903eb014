"""A short chaos run. chaos.py makes the long one."""

from contextlib import closing

from chaos import Chaos, make_fabric


def test_nothing_confirmed_is_lost_under_random_faults():
    with closing(make_fabric(1)) as fabric:
        fabric.start()
        try:
            figures = Chaos(fabric, 1).run(25, print)
        finally:
            fabric.print_logs()
    assert figures["confirmed joins"] and figures["PortInfo Sets checked"]
