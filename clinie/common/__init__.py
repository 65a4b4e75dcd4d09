"""Errors, executors, plug-in loading and other infrastructure that every package uses."""
