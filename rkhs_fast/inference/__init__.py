"""Hypothesis tests, and the resampling behind them."""
