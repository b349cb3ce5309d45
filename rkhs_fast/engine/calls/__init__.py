"""What spans a whole public call: its MPI ranks, and its checkpoint."""

from rkhs_fast.engine.calls.marks import collective, resumable, run_sum

__all__ = ["collective", "resumable", "run_sum"]
