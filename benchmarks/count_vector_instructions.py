"""Print a table row with the count of SIMD arithmetic instructions in each Numba kernel.

`speed.py vector_instructions` runs this with an empty Numba cache. The argument is a video.
"""

import re
import sys
from pathlib import Path
from typing import Any

from common import print_row

from fgar import Settings
from fgar.descriptors.trajectories import dis, extraction, farneback, histograms, patches
from fgar.video.decoding import decode_video

VECTOR_INSTRUCTION = re.compile(r"= f(?:add|sub|mul) [a-z ]*<(?:4|8|16) x float>")
KERNELS: tuple[Any, ...] = (
    dis._extract_patch,
    dis._compare_patch,
    dis._aggregate_votes,
    histograms._differentiate_row,
    histograms._bin_vectors,
    histograms._accumulate_row,
    patches.accumulate_histograms,
    farneback._solve_equations,
    farneback._build_equations,
    farneback._locate_targets,
    farneback._warp_row,
    farneback._blur_planes,
)


def main(video: Path) -> None:
    # Together, the two presets compile the kernels of both optical flow methods.
    for settings in Settings(), Settings.of("paper"):
        next(extraction.track_points(decode_video(video), settings))
    for kernel in KERNELS:
        listing = "".join(kernel.dispatcher.inspect_llvm().values())
        print_row(kernel.__name__, len(VECTOR_INSTRUCTION.findall(listing)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
