import os
import subprocess
import sys

import pytest
import torch

# The management library of an old driver, which reports one card.
OLD_DRIVER = """
#include <cstring>
extern "C" {
int nvmlInit() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = 1; return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned room) {
  std::strncpy(text, "550.54.15", room);
  return 0;
}
}
"""
CHOOSE = """
import os
from dart_vtg.errors import SettingsError
from dart_vtg.models.device import Device

for device, visible in [("auto", "0"), ("cuda", "0"), ("cpu", "0"), ("auto", "")]:
    os.environ["CUDA_VISIBLE_DEVICES"] = visible
    try:
        print(Device.choose(device).name)
    except SettingsError as error:
        print(error)
"""


def test_a_gpu_with_too_old_a_driver_is_refused_unless_the_cpu_is_asked_for(tmp_path):
    if torch.cuda.is_available() or not torch.version.cuda:
        pytest.skip("needs a CUDA build of torch that cannot start CUDA")
    build = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libnvidia-ml.so.1"]
    subprocess.run(build, input=OLD_DRIVER, text=True, check=True)
    variables = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", CHOOSE], env=variables, text=True)
    auto, cuda, cpu, hidden = said.splitlines()
    assert auto == cuda
    assert all(words in auto for words in ("driver 550.54.15", "580 or later", "--device cpu"))
    assert cpu == hidden == "CPU"
