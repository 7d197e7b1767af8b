"""The gate as a Prefect flow. Prefect wraps the steps and holds no logic."""

import os

# Prefect reads these as it is imported. Its analytics are on by default, and its start-up limit is short.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "600")

from tailcheck.flows.check import model_check
from tailcheck.flows.tasks import gate, load, metrics, publish, validate

__all__ = ["gate", "load", "metrics", "model_check", "publish", "validate"]
