"""A two-layer video network. The expected outputs of format 3 depend on its random weights."""

import zlib
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from fgar.descriptors.hub import HubWeights
from fgar.descriptors.video.weights import OUTPUT_SIZE, WEIGHTS


@cache
def create_random_network():
    torch = pytest.importorskip("torch", reason="the video network needs the [cnn] extra")
    transformers = pytest.importorskip("transformers", reason="its oracle is in the [peers] extra")
    sizes = {"num_hidden_layers": 1, "num_pooler_layers": 1, "pred_num_hidden_layers": 1}
    config = transformers.VJEPA2Config(
        crop_size=48, hidden_size=OUTPUT_SIZE, mlp_ratio=0.125, **sizes
    )
    network = transformers.VJEPA2ForVideoClassification(config).eval()
    for name, parameter in network.named_parameters():
        # NumPy guarantees the stream of `RandomState` across releases.
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.05, parameter.shape)
        is_gain = "norm" in name and name.endswith("weight")
        parameter.data = torch.tensor(values + is_gain).float()
    return network


@contextmanager
def use_random_network(directory):
    """Replace the download with the float32 random network. Yield a record of its calls."""
    oracle = create_random_network()
    from safetensors.torch import save_file

    from fgar.descriptors.video import runner

    save_file(oracle.state_dict(), path := directory / "video-network")
    calls = SimpleNamespace(windows=[], fetch_count=0)
    describe_window, fetch_file = runner.describe_window, HubWeights.fetch_file

    def fetch_random_weights(weights, *progress):
        calls.fetch_count += weights is WEIGHTS
        return path if weights is WEIGHTS else fetch_file(weights, *progress)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HubWeights, "fetch_file", fetch_random_weights)
        patch.setattr(runner, "select_precision", lambda _: oracle.dtype)
        patch.setattr(
            runner, "describe_window", lambda w: calls.windows.append(w) or describe_window(w)
        )
        yield calls
    runner._load_network.cache_clear()
