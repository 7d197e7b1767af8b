"""Runs the flow on a model that passes and on one that is blocked. Exits 0 if each gets that verdict."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).parent

with tempfile.TemporaryDirectory() as scratch:
    results = Path(scratch, "results.json")
    command = [
        sys.executable,
        "-m",
        "tailcheck",
        "check",
        "good.toml",
        "bad.toml",
        "--json",
        results,
        *sys.argv[1:],
    ]
    code = subprocess.run(command, cwd=EXAMPLES, check=False).returncode
    verdicts = [result["verdict"] for result in json.loads(results.read_text("utf-8"))] if results.exists() else []

if (code, verdicts) != (1, ["passed", "blocked"]):
    sys.exit(f"The demo went wrong: exit code {code}, verdicts {verdicts}.")
print("\nAs intended: the second model has the higher accuracy, and is blocked for losing two rare classes.")
print(f"Each run's full report is a page in {EXAMPLES / '.tailcheck'}.")
