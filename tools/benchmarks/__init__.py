import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the peers import onnxruntime by themselves
