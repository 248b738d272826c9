"""`CrossEncoder` on its ONNX int8 back end, whose optimum needs transformers 4 and so its own environment.

`speed.py` runs this with a JSON job on standard input, once to export and once to measure.
"""

import json
import sys
from functools import partial

import onnxruntime
from sentence_transformers import CrossEncoder, export_dynamic_quantized_onnx_model

from .timing import at_best_batch_size, rank_by_cross_encoder


def main() -> None:
    job = json.load(sys.stdin)
    if "items" not in job:
        model = CrossEncoder(job["encoder"], backend="onnx", model_kwargs={"export": True})
        model.save_pretrained(job["folder"])
        export_dynamic_quantized_onnx_model(model, job["instructions"], job["folder"], file_suffix="int8")
        print("{}")
        return
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job["threads"]
    settings = {"file_name": "onnx/model_int8.onnx", "session_options": options, "provider": "CPUExecutionProvider"}
    model = CrossEncoder(job["folder"], backend="onnx", model_kwargs=settings)
    print(json.dumps(at_best_batch_size(partial(rank_by_cross_encoder, model), job["items"], job["items"][:8])))


if __name__ == "__main__":
    main()
