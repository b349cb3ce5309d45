from rkhs_fast.limits import blas_threads, memory_limit, require_memory

__all__ = ["blas_threads", "memory_limit", "require_memory"]
