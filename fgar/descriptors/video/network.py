"""V-JEPA 2's encoder and attentive pooler (Assran et al., 2025), from the publisher's tensors.

Matrix products use the device's fastest precision. The residual stream stays in float32, so that
rounding errors do not accumulate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from timeit import repeat
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear, scaled_dot_product_attention

from fgar.core.arrays import FloatArray, Image

PATCH_SIDE, PATCH_FRAMES, HEAD_SIZE = 16, 2, 64
_MEANS, _DEVIATIONS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_ENCODER, _QUERY_LAYER = "vjepa2.encoder", "pooler.cross_attention_layer"
_ENCODER_MATRICES = ["query", "key", "value", "proj"]
_POOLER_MATRICES = ["q_proj", "k_proj", "v_proj", "out_proj"]
_ROTARY_SIZE = 20  # values of each head, for each of time, row and column

Tensors = Mapping[str, Tensor]


def select_precision(device: torch.device) -> torch.dtype:
    """Return the fastest dtype. Emulated bfloat16 is slower on a CPU than float32."""
    if device.type != "cpu":
        return torch.float16
    capabilities = torch.cpu.get_capabilities()
    is_native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return torch.bfloat16 if is_native else torch.float32


@dataclass(frozen=True)
class _Affine:
    weight: Tensor
    bias: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return linear(inputs.to(self.weight.dtype), self.weight, self.bias)

    def apply_layer_norm(self, tokens: Tensor) -> Tensor:
        return layer_norm(tokens, self.weight.shape, self.weight, self.bias, eps=1e-6)


@dataclass(frozen=True)
class _Loader:
    tensors: Tensors
    device: torch.device
    precision: torch.dtype

    def load_linear(self, *names: str) -> _Affine:
        """Concatenate layers that have the same input into one."""
        weight, bias = (
            torch.cat([self.tensors[f"{name}.{part}"] for name in names])
            for part in ("weight", "bias")
        )
        return _Affine(*(t.to(self.device, self.precision) for t in (weight.flatten(1), bias)))

    def load_norm(self, name: str) -> _Affine:
        return _Affine(self.copy_tensor(f"{name}.weight"), self.copy_tensor(f"{name}.bias"))

    def copy_tensor(self, name: str) -> Tensor:
        """Return a copy, since a view would keep the entire file in memory."""
        return self.tensors[name].to(self.device, copy=True)

    def list_layers(self, prefix: str) -> list[str]:
        indices = {
            n.removeprefix(prefix).split(".")[0] for n in self.tensors if n.startswith(prefix)
        }
        return [f"{prefix}{index}" for index in range(len(indices))]


@dataclass(frozen=True)
class _Mlp:
    norm: _Affine
    widen: _Affine
    narrow: _Affine

    @classmethod
    def from_loader(cls, loader: _Loader, layer: str, norm: str) -> Self:
        matrices = (loader.load_linear(f"{layer}.mlp.{name}") for name in ("fc1", "fc2"))
        return cls(loader.load_norm(f"{layer}.{norm}"), *matrices)

    def __call__(self, tokens: Tensor) -> Tensor:
        return tokens + self.narrow(gelu(self.widen(self.norm.apply_layer_norm(tokens))))


@dataclass(frozen=True)
class _Block:
    norm: _Affine
    qkv: _Affine
    """The projection to queries, keys and values."""
    output: _Affine
    mlp: _Mlp

    @classmethod
    def from_loader(
        cls, loader: _Loader, layer: str, norm: str, attention: str, names: list[str]
    ) -> Self:
        *qkv, output = (f"{layer}.{attention}.{name}" for name in names)
        mlp = _Mlp.from_loader(loader, layer, f"{norm}2")
        return cls(
            loader.load_norm(f"{layer}.{norm}1"),
            loader.load_linear(*qkv),
            loader.load_linear(output),
            mlp,
        )

    def __call__(self, tokens: Tensor, rotation: tuple[Tensor, Tensor] | None = None) -> Tensor:
        qkv = _split_heads(self.qkv(self.norm.apply_layer_norm(tokens)), 3)
        queries, keys = _apply_rotation(qkv[:2], *rotation) if rotation else qkv[:2]
        attended = _compute_attention(queries, keys, qkv[2]).transpose(1, 2).flatten(2)
        return self.mlp(tokens + self.output(attended))


class VideoNetwork:
    def __init__(self, tensors: Tensors, device: torch.device, precision: torch.dtype) -> None:
        loader, self.device = _Loader(tensors, device, precision), device
        self._embed = loader.load_linear(f"{_ENCODER}.embeddings.patch_embeddings.proj")
        self._encoder = [
            _Block.from_loader(loader, layer, "norm", "attention", _ENCODER_MATRICES)
            for layer in loader.list_layers(f"{_ENCODER}.layer.")
        ]
        self._norm = loader.load_norm(f"{_ENCODER}.layernorm")
        self._pooler = [
            _Block.from_loader(loader, layer, "layer_norm", "self_attn", _POOLER_MATRICES)
            for layer in loader.list_layers("pooler.self_attention_layers.")
        ]
        self._query = loader.copy_tensor("pooler.query_tokens")
        self._query_norm = loader.load_norm(f"{_QUERY_LAYER}.layer_norm1")
        self._to_query = loader.load_linear(f"{_QUERY_LAYER}.cross_attn.q_proj")
        self._to_keys = loader.load_linear(*(f"{_QUERY_LAYER}.cross_attn.{r}_proj" for r in "kv"))
        self._query_mlp = _Mlp.from_loader(loader, _QUERY_LAYER, "layer_norm2")

    @torch.inference_mode()
    def __call__(self, windows: Image) -> tuple[FloatArray, FloatArray]:
        """Return the pooler's output and its attention to each patch.

        `windows` has shape (n_windows, n_frames, side, side, 3). The results have shapes
        (n_windows, n_values) and (n_windows, n_times, n_rows, n_columns).
        """
        patches = _split_patches(torch.from_numpy(windows).to(self.device))
        grid = patches.shape[1:4]
        tokens = self._embed(patches.flatten(1, 3)).float()
        rotation = _compute_rotation(grid, self.device, self._embed.weight.dtype)
        for block in self._encoder:
            tokens = block(tokens, rotation)
        tokens = self._norm.apply_layer_norm(tokens)
        for block in self._pooler:
            tokens = block(tokens)
        (query,) = _split_heads(self._to_query(self._query), 1).float()
        keys, values = _split_heads(
            self._to_keys(self._query_norm.apply_layer_norm(tokens)), 2
        ).float()
        attention = torch.softmax(query @ keys.mT * HEAD_SIZE**-0.5, dim=-1)
        pooled = self._query_mlp(self._query[0] + (attention @ values).flatten(1))
        return pooled.cpu().numpy(), attention.mean(dim=(1, 2)).view(-1, *grid).cpu().numpy()


@lru_cache(maxsize=4)
@torch.inference_mode()
def measure_layer_seconds(side: int, frame_count: int, width: int, device: torch.device) -> float:
    """Return the time that one layer takes for one window."""

    def create_affine(*shape: int, dtype: torch.dtype = select_precision(device)) -> _Affine:  # noqa: B008
        return _Affine(*(torch.zeros(s, dtype=dtype, device=device) for s in (shape, shape[:1])))

    norm = create_affine(width, dtype=torch.float32)
    mlp = _Mlp(norm, create_affine(4 * width, width), create_affine(width, 4 * width))
    block = _Block(norm, create_affine(3 * width, width), create_affine(width, width), mlp)
    token_count = (side // PATCH_SIDE) ** 2 * frame_count // PATCH_FRAMES
    tokens = torch.zeros(1, token_count, width, device=device)
    return min(repeat(lambda: block(tokens).sum().item(), number=1, repeat=3))


def _split_patches(windows: Tensor) -> Tensor:
    """Return normalised patches, shape (n_windows, n_times, n_rows, n_columns, n_values)."""
    means, deviations = torch.tensor([_MEANS, _DEVIATIONS], device=windows.device)
    pixels = (windows / 255 - means) / deviations
    for axis, length in enumerate((PATCH_FRAMES, PATCH_SIDE, PATCH_SIDE), 1):
        pixels = pixels.unfold(axis, length, length)
    return pixels.flatten(4)


def _split_heads(projected: Tensor, projection_count: int) -> Tensor:
    """Return shape (projection_count, n_windows, n_heads, n_tokens, HEAD_SIZE)."""
    return projected.view(*projected.shape[:2], projection_count, -1, HEAD_SIZE).permute(
        2, 0, 3, 1, 4
    )


def _compute_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.dtype != torch.bfloat16:
        return scaled_dot_product_attention(queries, keys, values)
    # On a CPU the fused kernel does not use the instructions for bfloat16, and takes twice as long.
    qkv = queries * HEAD_SIZE**-0.5, keys, values
    heads = zip(*(tensor.flatten(0, 1) for tensor in qkv), strict=True)
    attended = [torch.softmax(query @ key.T, dim=-1) @ value for query, key, value in heads]
    return torch.stack(attended).view(queries.shape)


def _apply_rotation(heads: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    swapped = torch.stack([heads[..., 1::2], heads[..., ::2]], dim=-1).flatten(-2)
    return torch.addcmul(heads * cosines, swapped, sines)


@lru_cache(maxsize=4)
def _compute_rotation(
    grid: torch.Size, device: torch.device, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """Return the rotary embedding's cosines and signed sines, each (n_tokens, HEAD_SIZE).

    The network was trained with each axis's frequencies tiled twice, not interleaved in pairs.
    """
    frequencies = np.tile(10_000.0 ** -np.linspace(0, 1, _ROTARY_SIZE // 2, endpoint=False), 2)
    positions = np.indices(grid).reshape(3, -1).T
    angles = (positions[:, :, None] * frequencies).reshape(len(positions), -1)
    angles = np.pad(angles, ((0, 0), (0, HEAD_SIZE - 3 * _ROTARY_SIZE)))
    sines = np.sin(angles) * np.resize([-1, 1], HEAD_SIZE)
    tables = torch.tensor(np.array([np.cos(angles), sines]), dtype=dtype).to(device)
    return tables[0], tables[1]
