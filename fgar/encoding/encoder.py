"""The unsupervised part of a model, which maps clips to vectors and can be transferred."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np

from fgar.cache.resources import Resources
from fgar.cache.vectors import Vectors, VectorTable
from fgar.core.arrays import FloatArray
from fgar.core.errors import DataError
from fgar.core.settings import EncoderSettings, Settings
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.clips import Clip
from fgar.encoding.descriptor_encoder import DescriptorEncoder, TrainableEncoder
from fgar.encoding.duplicates import Fingerprints, collect_fingerprints
from fgar.encoding.mixture_encoder import MixtureEncoder
from fgar.encoding.paired_encoder import BACKGROUND_WEIGHT, PairedEncoder
from fgar.encoding.pooling import ChangeEncoder, MeanEncoder
from fgar.encoding.vocabulary import Vocabulary
from fgar.runtime.parallel import limit_to_one_thread, map_in_threads
from fgar.runtime.progress import Stage
from fgar.storage.schema import hash_value, register_tagged_union

BATCH_SIZE = 128  # clips per task of a thread
FitFunction = Callable[[Sequence[Clip], EncoderSettings], tuple[DescriptorEncoder, Vectors]]

_ENCODER_BY_POOLING: dict[str, type[TrainableEncoder]] = {
    "mixture": MixtureEncoder,
    "mean": MeanEncoder,
    "change": ChangeEncoder,
}
register_tagged_union(DescriptorEncoder, _ENCODER_BY_POOLING | {"paired": PairedEncoder})


@dataclass(frozen=True)
class Embedding:
    """The vectors of a batch of clips by descriptor, and each clip's amount of motion."""

    vectors: dict[str, Vectors]
    motion: FloatArray  # (n_clips,)


@dataclass(frozen=True)
class Encoder:
    settings: Settings
    parts: dict[str, DescriptorEncoder]
    training_fingerprints: Fingerprints
    """The fingerprints of the videos that the encoder was fitted to."""

    @classmethod
    def fit(
        cls,
        clips: Sequence[Clip],
        descriptors: Mapping[str, Descriptor],
        settings: Settings,
        resources: Resources,
    ) -> Self:
        """Fit the parts that are not cached. The result is independent of order and labels."""
        if all(clip.is_still for clip in clips):
            raise DataError(
                "Nothing moves in any of the training clips. If the movement is small, crop to "
                "it or raise the working size."
            )
        recipes = {
            name: (
                hash_value(descriptor),
                partial(_ENCODER_BY_POOLING[descriptor.pooling].fit, descriptor),
            )
            for name, descriptor in descriptors.items()
        }
        return cls(
            settings,
            _load_or_fit(recipes, _shuffle_clips(clips, settings.seed), settings, resources),
            collect_fingerprints(clips),
        )

    def add_background(
        self, background: Encoder, clips: Sequence[Clip], resources: Resources
    ) -> Self:
        """Pair each mixture of `background` with the one that was fitted to `clips`."""
        shuffled = _shuffle_clips(clips, self.settings.seed)
        recipes = {
            name: (
                (part.digest, background.parts[name].digest, BACKGROUND_WEIGHT),
                partial(
                    PairedEncoder.from_background,
                    part,
                    self.select_descriptors([name]).embed_clips(shuffled).vectors[name],
                    borrowed,
                ),
            )
            for name, borrowed in background.vocabularies.items()
            if isinstance(part := self.parts.get(name), MixtureEncoder)
        }
        pairs = _load_or_fit(recipes, shuffled, self.settings, resources)
        return replace(
            self,
            parts=self.parts | pairs,
            training_fingerprints=background.training_fingerprints | self.training_fingerprints,
        )

    @property
    def descriptors(self) -> list[Descriptor]:
        return [part.descriptor for part in self.parts.values()]

    @property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """The mixtures by descriptor. For a pair, the one fitted to the training clips."""
        own_parts = {
            name: p.learned if isinstance(p, PairedEncoder) else p for name, p in self.parts.items()
        }
        return {
            name: part.vocabulary
            for name, part in own_parts.items()
            if isinstance(part, MixtureEncoder)
        }

    def select_descriptors(self, names: Iterable[str]) -> Self:
        return replace(self, parts={name: self.parts[name] for name in names})

    def __or__(self, other: Self) -> Self:
        """Return an encoder with the parts of both."""
        return replace(
            self,
            parts=self.parts | other.parts,
            training_fingerprints=self.training_fingerprints | other.training_fingerprints,
        )

    def embed_clips(
        self, clips: Sequence[Clip], thread_count: int = 1, use_cache: bool = True
    ) -> Embedding:
        """Encode `clips`. With `use_cache`, only those without a cached vector are computed."""
        by_identity, vectors = {clip.identity: clip for clip in clips}, {}
        for name, part in self.parts.items():
            if not use_cache:
                vectors[name] = _encode_in_batches(part, clips, thread_count)
                continue
            table = _open_vector_table(part, clips[0].cached)
            if missing_keys := table.find_missing(by_identity):
                table.add_rows(
                    missing_keys,
                    _encode_in_batches(
                        part, [by_identity[key] for key in missing_keys], thread_count
                    ),
                )
            vectors[name] = table[(clip.identity for clip in clips)]
        return Embedding(vectors, np.array([clip.motion for clip in clips]))


def _encode_in_batches(
    part: DescriptorEncoder, clips: Sequence[Clip], thread_count: int
) -> Vectors:
    batches = list(batched(clips, BATCH_SIZE, strict=False))
    with limit_to_one_thread():
        return Vectors.from_batches(map_in_threads(part.encode, batches, thread_count=thread_count))


def _shuffle_clips(clips: Sequence[Clip], seed: int) -> list[Clip]:
    """Return a random permutation of `clips` that is independent of their input order."""
    ordered = sorted(clips, key=lambda clip: clip.identity)
    return [ordered[i] for i in np.random.default_rng(seed).permutation(len(clips))]


def _load_or_fit(
    recipes: Mapping[str, tuple[object, FitFunction]],
    clips: list[Clip],
    all_settings: Settings,
    resources: Resources,
) -> dict[str, DescriptorEncoder]:
    """Load each part from the cache, or fit it.

    A recipe is a cache key for the dependencies besides `clips` and the settings, and the function
    that fits the part.
    """
    cache, settings = resources.cache, all_settings.select_fields(EncoderSettings)
    identities = sorted(clip.identity for clip in clips)
    paths = {
        name: cache.get_path("encoder", key, settings, identities)
        for name, (key, _) in recipes.items()
    }
    parts = {name: cache.load(path, DescriptorEncoder) for name, path in paths.items()}
    missing = [name for name, part in parts.items() if part is None]
    calls = [(recipes[name][1], clips, settings, paths[name]) for name in missing]
    return parts | dict(
        zip(missing, resources.map_calls(_fit_and_cache, calls, Stage.LEARN), strict=True)
    )


def _fit_and_cache(
    fit: FitFunction, clips: list[Clip], settings: EncoderSettings, path: Path
) -> DescriptorEncoder:
    part, vectors = fit(clips, settings)
    _open_vector_table(part, clips[0].cached).add_rows([clip.identity for clip in clips], vectors)
    clips[0].cached.cache.save(path, DescriptorEncoder, part)
    return part


def _open_vector_table(part: DescriptorEncoder, cached: CachedVideo) -> VectorTable:
    return VectorTable(cached.cache, part.digest, cached.settings)
