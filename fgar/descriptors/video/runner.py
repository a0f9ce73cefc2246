"""One instance of the video network, shared by all decoding threads."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue

import numpy as np
from safetensors.torch import load_file

from fgar.core.arrays import FloatArray, Image
from fgar.descriptors.devices import select_device
from fgar.descriptors.video.network import VideoNetwork, measure_layer_seconds, select_precision
from fgar.descriptors.video.weights import LAYER_COUNT, OUTPUT_SIZE, WEIGHTS

MAX_BATCH_WINDOWS = 8
Output = tuple[FloatArray, FloatArray]
NetworkFunction = Callable[[Image], Output]
_load_lock = threading.Lock()


def describe_window(window: Image) -> Output:
    """Return `VideoNetwork`'s output for one window. Thread-safe."""
    with _load_lock:
        network = _load_network()
    pooled, attention = network(window[None])
    return pooled[0], attention[0]


def measure_window_seconds(side: int, frame_count: int, worker_count: int) -> float:
    """Return the time of one window on this computer, measured without the weights."""
    seconds = LAYER_COUNT * measure_layer_seconds(side, frame_count, OUTPUT_SIZE, select_device())
    return seconds / worker_count if select_device().type == "cpu" else seconds


@cache
def _load_network() -> NetworkFunction:
    """Load the network. On a CPU, each calling thread runs it on its own core."""
    network = VideoNetwork(
        load_file(WEIGHTS.fetch_file()), select_device(), select_precision(select_device())
    )
    return network if network.device.type == "cpu" else BatchingNetwork(network)


class BatchingNetwork:
    """Runs the queued windows on a GPU in batches, while the calling threads decode."""

    def __init__(self, network: NetworkFunction) -> None:
        self._network = network
        self._requests = SimpleQueue[tuple[Image, Future[Output]]]()
        threading.Thread(target=self._serve_requests, daemon=True).start()

    def __call__(self, window: Image) -> Output:
        self._requests.put((window, future := Future[Output]()))
        return future.result()

    def _serve_requests(self) -> None:
        while True:
            requests = [self._requests.get()]
            while len(requests) < MAX_BATCH_WINDOWS and not self._requests.empty():
                requests.append(self._requests.get())
            for shape in {window.shape for window, _ in requests}:
                self._run_batch([request for request in requests if request[0].shape == shape])

    def _run_batch(self, requests: list[tuple[Image, Future[Output]]]) -> None:
        try:
            pooled, attention = self._network(np.concatenate([window for window, _ in requests]))
        except Exception as error:  # noqa: BLE001  Each waiting thread raises it.
            for _, future in requests:
                future.set_exception(error)
        else:
            for index, (_, future) in enumerate(requests):
                future.set_result((pooled[index, None], attention[index, None]))
