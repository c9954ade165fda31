"""A speaker network in ONNX form, as sherpa-onnx publishes them."""

import numpy as np

from edge_vp.audio import SAMPLE_RATE
from edge_vp.errors import BundleError

_FRAMEWORKS = ("3d-speaker", "wespeaker")
_REMEDY = "use a 16 kHz 3D-Speaker or WeSpeaker model as sherpa-onnx publishes them"
_TYPICAL_POWER = 1.0
_FLOOR = np.finfo(np.float32).eps


class Network:
    def __init__(self, model: bytes | memoryview) -> None:
        try:
            import onnxruntime
            from onnxruntime.capi import onnxruntime_pybind11_state as runtime
        except ImportError as error:
            raise BundleError("a speaker network needs onnxruntime; install edge-vp with the `neural` extra") from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        refusals = (runtime.InvalidProtobuf, runtime.InvalidGraph, runtime.InvalidArgument, runtime.Fail)
        try:
            self._session = onnxruntime.InferenceSession(bytes(model), options, providers=["CPUExecutionProvider"])
        except (*refusals, runtime.NotImplemented) as error:
            raise BundleError(f"the network is not an ONNX model that runs here; {_REMEDY}") from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        inputs = self._session.get_inputs()
        described = metadata.get("framework") in _FRAMEWORKS and metadata.get("sample_rate") == str(SAMPLE_RATE)
        if not described or len(inputs) != 1 or inputs[0].shape[2:] != [80]:
            raise BundleError(f"the network's metadata or input is not that of a speaker model; {_REMEDY}")
        self._input = inputs[0].name

    def embed(self, mel: np.ndarray) -> np.ndarray:
        """(frames, 80) band powers to one vector."""
        # Both families train on mean-subtracted features, which also makes the scale of the samples irrelevant.
        features = np.log(np.maximum(mel * (_TYPICAL_POWER / (mel.mean() + 1e-20)), _FLOOR), dtype=np.float32)
        features -= features.mean(axis=0)
        return self._session.run(None, {self._input: features[None]})[0].ravel()
