"""Running a check under each setting of RESTRIDE_FUSE."""

import argparse
import os
import subprocess
import sys

SETTINGS = {"unset": {}, "always": {"RESTRIDE_FUSE": "always"}}


def run_under_each(module, parser, check):
    """Exits with 1 unless `check(options)` is true in a process for each setting."""
    parser.add_argument("--setting", choices=SETTINGS, help="only this one of RESTRIDE_FUSE")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        sys.exit(0 if check(options) else 1)
    others = {name: value for name, value in os.environ.items() if name != "RESTRIDE_FUSE"}
    failed = False
    for setting in [options.setting] if options.setting else SETTINGS:
        print(f"RESTRIDE_FUSE {setting}", flush=True)
        command = [sys.executable, "-u", "-m", module, "--child", *sys.argv[1:]]
        if status := subprocess.run(command, env=others | SETTINGS[setting]).returncode:
            print(f"FAILED with RESTRIDE_FUSE {setting}: exit status {status}", flush=True)
            failed = True
    sys.exit(int(failed))
