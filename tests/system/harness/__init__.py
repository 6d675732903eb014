"""Real subnet manager processes on a simulated fabric, for the system tests and the benchmark.

    def test_a_cut_cable_is_routed_around(on_ibsim):    # Or on_qsm_sim, or on_either.
        fabric = on_ibsim("tree2:4")
        cluster = Cluster(fabric).start()
        before = cluster.settle()
        fabric.cut("leaf0", 3)
        assert cluster.settle().lids == before.lids

The fabric owns a directory and every process on it. Closing it ends them all, and fails if one
crashed, leaked or drew a sanitizer's report. The programs come from $QSM_BIN.
"""

from .fabric import Fabric, Ibsim, QsmSim
from .managers import Cluster, Manager, Member, OpenSM
from .process import PATIENCE_S, Process, eventually, program, run, wait_for
from .survey import Survey
from .topology import Topology
from .traffic import Meter, Traffic

__all__ = ["PATIENCE_S", "Cluster", "Fabric", "Ibsim", "Manager", "Meter", "Member", "OpenSM",
           "Process", "QsmSim", "Survey", "Topology", "Traffic", "eventually", "program", "run",
           "wait_for"]
