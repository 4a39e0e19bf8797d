"""Logs, dashboards and the progress display of a run."""
