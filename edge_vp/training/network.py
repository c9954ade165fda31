"""Adding a speaker network to a background model."""

from pathlib import Path

import msgspec
import numpy as np

from edge_vp.bundle.schema import Background, VectorMethod
from edge_vp.errors import BundleError
from edge_vp.models.network import Network
from edge_vp.parallel import Progress, each
from edge_vp.recognition.summaries import Embedding
from edge_vp.training import profiles
from edge_vp.training.background import fit_view
from edge_vp.training.cohort import in_random_room, shipped_voices
from edge_vp.training.enrollment import pieces

MAX_NETWORK_BYTES = 512 << 20


def read_network(path: Path) -> tuple[bytes, Network]:
    try:
        if path.stat().st_size > MAX_NETWORK_BYTES:
            raise BundleError(f"larger than the limit of {MAX_NETWORK_BYTES >> 20} MiB; use a smaller model")
        model = path.read_bytes()
        return model, Network(model)
    except OSError as error:
        raise BundleError(f"{path}: {error.strerror}; give the path of an ONNX speaker model") from error
    except BundleError as error:
        raise BundleError(f"{path}: {error}") from error


def with_network(background: Background, path: Path, progress: Progress) -> Background:
    """Learns how rooms and words move this network's vectors, from the cohort alone."""
    method, front_end = background.method, background.front_end
    if not isinstance(method, VectorMethod):
        raise BundleError("the paper profile takes no network; leave out --network or --profile")
    model, network = read_network(path)
    voices = shipped_voices(background.profile)

    def embed(index: int) -> list[np.ndarray]:
        rng, vectors = np.random.default_rng(index), []
        for number, piece in enumerate(pieces(front_end.frames_from_mel(voices[index]).spoken(), front_end.hop_s)):
            heard = piece._replace(mel=in_random_room(rng, piece.mel, front_end.hop_s)) if number else piece
            embedding = Embedding(network)
            embedding.add(heard)
            vectors.append(embedding.summary())
        return vectors

    by_voice = [vectors for vectors in each(embed, range(len(voices)), "Network", progress) if len(vectors) > 1]
    speakers = np.repeat(np.arange(len(by_voice)), [len(vectors) for vectors in by_voice])
    view = fit_view(np.concatenate(by_voice), speakers, profiles.NETWORK_CHANNEL, profiles.NETWORK_WEIGHT)
    method = msgspec.structs.replace(method, views=(*method.views, view), network=np.frombuffer(model, np.uint8))
    return msgspec.structs.replace(background, method=method)
