"""Measures how good a model is: its metrics, their intervals, and the backtest."""
