"""Compares recipes on the folds and metrics of the backtest."""
