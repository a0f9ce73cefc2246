"""Run the image network, on one thread and with no connection."""

import os
from functools import lru_cache

import numpy as np
from safetensors.numpy import load_file

from fgar.core.arrays import FloatArray, Image
from fgar.descriptors.appearance.graph import build_graph
from fgar.descriptors.appearance.weights import PATCH_SIDE, Checkpoint

_MEANS = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATIONS = 255 * np.array([0.229, 0.224, 0.225], np.float32)


class ImageNetwork:
    def __init__(self, checkpoint: Checkpoint, patches_per_side: int) -> None:
        """Build the network for square images."""
        # ONNX Runtime sends telemetry unless this is set before its first import.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        graph = build_graph(load_file(checkpoint.fetch_file()), patches_per_side)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._patches_per_side = patches_per_side

    def compute_tokens(self, image: Image) -> FloatArray:
        """Return the class token, then the patch tokens in row order: (n_tokens, TOKEN_SIZE).

        Images are not batched, since dynamic quantisation would make each depend on its batch.
        """
        n, side = self._patches_per_side, PATCH_SIDE
        pixels = ((image - _MEANS) / _DEVIATIONS).reshape(n, side, n, side, 3)
        patches = pixels.transpose(0, 2, 4, 1, 3).reshape(1, n * n, -1)
        return self._session.run(None, {"patches": np.pad(patches, ((0, 0), (1, 0), (0, 0)))})[0][0]


load_image_network = lru_cache(maxsize=1)(ImageNetwork)
