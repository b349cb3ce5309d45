"""The leading eigenpairs of HKH, the kernel matrix of features less their mean."""
