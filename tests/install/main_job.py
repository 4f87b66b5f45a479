"""What a new user does first, with nothing but the installed package. It works in the current folder.

python main_job.py [DEVICE]
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import ingot
import ingot.tensorrt

COMMAND = Path(sys.executable).parent / "ingot"


def command(*arguments):
    return subprocess.check_output([COMMAND, *arguments], text=True)


def main(device="cpu"):
    assert Path(ingot.__file__).is_relative_to(sys.prefix)
    random = np.random.default_rng(0)
    weights, x = random.standard_normal((64, 32), np.float32), random.standard_normal((5, 64), np.float32)
    network = ingot.Network()
    product = network.add("MatMul", network.add_input("x", np.float32, ["batch", 64]), weights)
    network.add_output(network.add("Relu", product), "y")
    network.save("model.onnx")
    np.save("x.npy", x)

    command("build", "model.onnx", "--device", device)
    command("run", "model.engine", "--device", device, "--input", "x.npy", "-o", "y.npy")
    assert "PASSED" in command("trtexec", "--loadEngine=model.engine", "--duration=0", "--warmUp=0")
    loaded, built = ingot.load("model.engine", device=device), ingot.build(network, device=device, effort=0)
    for y in np.load("y.npy"), loaded(x)["y"], built(x)["y"]:
        np.testing.assert_allclose(y, np.maximum(x @ weights, 0), atol=1e-4)
    assert not loaded.load_report.cache_miss
    print(f"Ingot {ingot.__version__} works on {loaded.device}")


if __name__ == "__main__":
    main(*sys.argv[1:])
