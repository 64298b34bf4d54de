"""The HTTP API, the dashboard and metrics, for the worker and for `dupstream serve`."""
