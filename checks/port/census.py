"""The environment that holds timm and transformers, and `restride check` as a command."""

import json
import os
import subprocess
import sys
from pathlib import Path


def environment():
    return Path(os.environ["RESTRIDE_FRAMEWORKS"], "census").absolute()


def site_packages():
    return next(environment().glob("lib/python*/site-packages"))


def restride_check(*words):
    """Its report. A file that it cannot read ends the check."""
    command = [sys.executable, "-m", "restride", "check", *map(str, words), "--json"]
    process = subprocess.run(command, stdout=subprocess.PIPE)
    if process.returncode not in (0, 1):
        sys.exit(f"restride check ended with status {process.returncode}")
    return json.loads(process.stdout)
