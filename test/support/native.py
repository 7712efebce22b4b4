"""Building native test programs, and the C paths and names that the suites depend on."""

import shutil
import subprocess
from pathlib import Path

NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")

RESIDENCY_SOURCE = "kernels/runtime/residency.c"
RESIDENCY_FUNCTION = "plan_residency"
# The source of the structure that a leader shares with its workers, and one of its first fields.
RING_SOURCE = "src/input/ring.c"
RING_FIELD_PATTERN = r"^    \w*Layout layout;"
# The CPU training loops, by the flag in /proc/cpuinfo that each requires.
TRAINING_LOOPS = {"": "train_with_baseline_isa", "avx2": "train_with_avx2", "avx512f": "train_with_avx512"}
# The value of graphrank.fault that makes a GPU kernel write to an invalid address.
ILLEGAL_ACCESS_FAULT = "illegal_access"


def build_native(output_path, source, *compiler_options, is_shared=False, link_kernels=False):
    """Compiles the C or CUDA file `source` and links it to `output_path`, which it returns.

    `is_shared` makes a shared library. `link_kernels` adds the objects of kernels/ from the server's build.
    """
    is_cuda = Path(source).suffix == ".cu"
    compiler = [NVCC, "-std=c++20"] if is_cuda else ["cc", "-std=gnu2x", "-D_GNU_SOURCE", "-O2", "-fPIC"]
    objects = [f"{output_path}.o"]
    subprocess.run([*compiler, "-Ikernels", *compiler_options, "-c", source, "-o", objects[0]], check=True)
    if link_kernels:
        objects += [name for name in Path("build/objects/linked").read_text().split() if "/src/" not in name]
    linker = NVCC if is_cuda or any(".cu." in name for name in objects) else "cc"
    linker_options = ["-shared"] if is_shared else []
    subprocess.run([linker, *linker_options, *objects, "-lm", "-o", output_path], check=True)
    return output_path
