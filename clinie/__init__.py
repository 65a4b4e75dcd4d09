"""Chart review on an air-gapped workstation."""

import os

__version__ = "0.2.0.dev0"

# The libraries read these variables on import. The command line, the API and every worker import this module first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
