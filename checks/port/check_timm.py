"""Times `restride check --fix` on a copy of all of timm's models, and then runs the fixed models.

Each model here whose file was changed must give the same bits in torch as before.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from checks.port.census import environment, restride_check, site_packages

MOST_SECONDS, LEAST_MODELS = 60, 10
# A small model from each of these files.
MODELS = {
    "coat": "coat_lite_tiny",
    "convit": "convit_tiny",
    "cspnet": "cs3darknet_s",
    "crossvit": "crossvit_tiny_240",
    "edgenext": "edgenext_xx_small",
    "efficientformer_v2": "efficientformerv2_s0",
    "efficientvit_mit": "efficientvit_b0",
    "efficientvit_msra": "efficientvit_m0",
    "fasternet": "fasternet_t0",
    "hiera": "hiera_tiny_224",
    "inception_next": "inception_next_atto",
    "levit": "levit_128s",
    "mambaout": "mambaout_femto",
    "res2net": "res2net50_14w_8s",
    "repvit": "repvit_m0_9",
    "shvit": "shvit_s1",
    "swin_transformer": "swin_tiny_patch4_window7_224",
    "tiny_vit": "tiny_vit_5m_224",
    "tnt": "tnt_s_patch16_224",
    "xcit": "xcit_nano_12_p16_224",
}
_OUTPUTS = """
import hashlib, json, sys, timm, torch
assert timm.__file__.startswith(sys.argv[1]), timm.__file__
torch.set_num_threads(1)
found = {}
for name in sys.argv[2:]:
    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    with torch.no_grad():
        for weight in model.parameters():  # many start at 0, which would hide their branch
            weight.add_(0.02 * torch.randn_like(weight))
        result = model(torch.randn(1, *model.default_cfg["input_size"]))
    assert result.isfinite().all() and result.std() > 0, name
    found[name] = hashlib.sha1(result.numpy().tobytes()).hexdigest()
print(json.dumps(found))
"""


def outputs(folder, names):
    """Of the timm in this folder."""
    command = [environment() / "bin" / "python", "-c", _OUTPUTS, folder, *names]
    variables = os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return json.loads(subprocess.check_output(command, env=variables))


def check(target, folder):
    shutil.copytree(site_packages() / "timm", folder / "timm")
    start = time.perf_counter()
    report = restride_check(folder / "timm" / "models", "--to", target, "--fix")
    seconds = time.perf_counter() - start
    counts = ", ".join(f"{len(report[key])} {key}" for key in ("fixed", "findings", "unchecked"))
    print(f"{target}: {report['files']} files in {seconds:.1f} s: {counts}", flush=True)
    restride_check(folder / "timm" / "layers", "--to", target, "--fix")
    changed = {Path(finding["file"]).stem for finding in report["fixed"]}
    names = [name for file, name in MODELS.items() if file in changed]
    before, after = outputs(site_packages(), names), outputs(folder, names)
    same = [name for name in names if before[name] == after[name]]
    print(f"  {len(same)} of {len(names)} changed models give the same outputs: {' '.join(same)}")
    return seconds < MOST_SECONDS and len(same) == len(names) >= LEAST_MODELS


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--to", nargs="+", default=("paddle", "mindspore"))
    passed = True
    for target in parser.parse_args().to:
        with tempfile.TemporaryDirectory() as folder:
            passed &= check(target, Path(folder))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
