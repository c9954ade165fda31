"""A stand-in for a speaker network, with the same input and metadata: random filters, averaged over time."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save


def write_network(path, *, bands=80, **metadata):
    weights = np.random.default_rng(0).standard_normal((bands, 120)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["mixed"]),
            helper.make_node("Abs", ["mixed"], ["size"]),
            helper.make_node("ReduceMean", ["size"], ["embedding"], axes=[1], keepdims=0),
        ],
        "stand-in",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", "T", bands])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["N", 120])],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {"framework": "wespeaker", "sample_rate": "16000", **metadata})
    save(model, path)
    return path
