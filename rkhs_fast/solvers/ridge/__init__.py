"""Kernel ridge regression: minimise Σ wᵢ (yᵢ − f(xᵢ))² + alpha·‖f‖², for f = Σ cⱼ k(·, xⱼ)."""
