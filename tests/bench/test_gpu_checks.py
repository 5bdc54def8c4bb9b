"""The GPU checks' own code, rehearsed on the CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.vllm_on_cpu import ENVIRONMENT, OPTIONS

ROOT = Path(__file__).parents[2]
# What a bare GPU machine lacks. None in `sys.modules` makes an import fail.
WITHOUT_THE_REST = """
import runpy, sys
absent = "vllm mistral_common ray av xgrammar pydantic cachetools platformdirs scipy sklearn"
sys.modules.update(dict.fromkeys(absent.split()))
runpy.run_module("bench.gpu.check", run_name="__main__")
"""


def report_of(arguments, out, variables):
    command = [sys.executable, *arguments, "--out", out]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(out.read_text())


def test_the_quick_check_needs_no_download_and_few_packages(tmp_path):
    arguments = ["-c", WITHOUT_THE_REST, "--rehearse"]
    steps = report_of(arguments, tmp_path / "report.json", {"HF_HUB_OFFLINE": "1"})["steps"]
    for contender in ("agreement", "torch_agreement"):
        assert steps["keyframes"][contender]["same_keyframes"] == 1
        assert steps["keyframes"][contender]["max_entropy_error"] < 1e-4
    pooled, plain = (steps["llava"][name] for name in ("pooled_and_batched", "papers_recipe"))
    assert plain["mean_prompt_tokens"] - pooled["mean_prompt_tokens"] > 100


def test_the_full_check_runs_vllm_inside_ray(tiny, tmp_path):
    options = tiny | {"backend": "vllm", "device": "cpu", "vllm_options": json.dumps(OPTIONS)}
    variables = ENVIRONMENT | {f"DART_VTG_{k.upper()}": str(v) for k, v in options.items()}
    arguments = ["-m", "bench.gpu.check_full", "--clips", "1"]
    report = report_of(arguments, tmp_path / "report.json", variables)
    assert (report["setup"]["backend"], report["queries"], report["failures"]) == ("vllm", 4, {})
    assert report["stage_seconds"]["model"] > 0
    assert report["peak_host_bytes"] > 2**28
