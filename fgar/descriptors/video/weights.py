"""Name and fetch the weights of V-JEPA 2, from their publisher."""

from fgar.descriptors.hub import HubWeights
from fgar.runtime.progress import Stage

LAYER_COUNT, OUTPUT_SIZE = 27, 1024
WEIGHTS = HubWeights(
    "facebook/vjepa2-vitl-fpc16-256-ssv2",
    "4aa02df83918538fc21cfaf576382fa20e489a80",
    "35aeab96e8513d9cc60ee08c1642dd121c86452c926ce3599b3317896a320396",
    Stage.DOWNLOAD_VIDEO,
    "copy the Hugging Face cache from a computer that has them",
)
