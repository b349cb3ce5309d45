"""Long sums that can be shared among MPI ranks and resumed from a checkpoint."""

from rkhs_fast.runtime.jobs.calls import collective, collective_fit, resumable, run_job

__all__ = ["collective", "collective_fit", "resumable", "run_job"]
