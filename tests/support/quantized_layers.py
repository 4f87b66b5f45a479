"""Which layers of a quantised engine ought to run in 8 bits on this machine."""

from pathlib import Path

BYTE_INSTRUCTIONS = {"avx512_vnni", "avx_vnni", "asimddp"}


def is_left_to_winograd(engine, step):
    """Only on a processor without an instruction for bytes can Winograd's method in FP32 be faster."""
    if engine.device != "cpu" or BYTE_INSTRUCTIONS & set(Path("/proc/cpuinfo").read_text().split()):
        return False
    return step.name.startswith("conv 3x3") and step.reason == "it would be no faster in 8 bits"
