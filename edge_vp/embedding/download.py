"""Speaker networks by name: each is downloaded once, into Hugging Face's cache, and checked."""

import hashlib
import os
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from edge_vp.errors import BundleError


class Published(NamedTuple):
    repository: str
    revision: str
    file: str
    sha256: str


PUBLISHED = {
    "campplus": Published(
        "csukuangfj/speaker-embedding-models",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    )
}


def locate_network(name: str | PathLike[str]) -> Path:
    """The file of a published model, or else the path that was given."""
    if not (model := PUBLISHED.get(os.fspath(name))):
        return Path(name)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        from huggingface_hub import hf_hub_download, hf_hub_url
        from huggingface_hub.errors import LocalEntryNotFoundError
    except ImportError as error:
        raise BundleError(f"{name} needs huggingface-hub; install edge-vp with the `neural` extra") from error
    url = hf_hub_url(model.repository, model.file, revision=model.revision)
    remedy = f"fetch {url} elsewhere and give its path to --network"
    try:
        path = Path(hf_hub_download(model.repository, model.file, revision=model.revision, token=False))
    except LocalEntryNotFoundError as error:
        raise BundleError(f"{name} cannot be downloaded; check the internet connection, or {remedy}") from error
    except Exception as error:  # its HTTP client's errors come through, and that client changes between releases
        cause = str(error).strip().partition("\n")[0]
        raise BundleError(f"{name} was not downloaded ({cause}); try again, or {remedy}") from error
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() == model.sha256:
            return path
    path.resolve().unlink()
    path.unlink(missing_ok=True)
    raise BundleError(f"the download of {name} has the wrong checksum and was deleted; try again, or {remedy}")
