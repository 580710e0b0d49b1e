"""What a user would otherwise run. Nothing here imports edge.

Usage: peers.py NAME < job.json. Each script imports only what it needs, so its memory is its own.
"""

import json
import os
import re
import sys
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"


def usual_runtime(job):
    """Input array to output array, as each runtime's examples write it. Threads None: default."""
    if job["runtime"] == "litert":
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(model_path=job["file"], num_threads=job["threads"])
        interpreter.allocate_tensors()
        source = interpreter.get_input_details()[0]["index"]
        result = interpreter.get_output_details()[0]["index"]

        def run(image):
            interpreter.set_tensor(source, image)
            interpreter.invoke()
            return interpreter.get_tensor(result)

        return run
    if job["runtime"] == "ncnn":
        import ncnn

        extract = ncnn_call(job)
        return lambda image: np.array(extract(ncnn.Mat(np.ascontiguousarray(image[0])).clone()))
    if job["runtime"] == "openvino":
        request = openvino_request(job)
        return lambda image: request.infer([image])[0]
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job["threads"] or 0
    session = onnxruntime.InferenceSession(job["file"], options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda image: session.run(None, {name: image})[0]


def ncnn_call(job):
    """In FP32, as the product's rows are. Its idle threads spin unless job["passive"] is set."""
    if job.get("passive"):
        os.environ["GOMP_SPINCOUNT"] = "30000"
    import ncnn

    net = ncnn.Net()
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.num_threads = job["threads"] or net.opt.num_threads
    if net.load_param(job["file"]) or net.load_model(str(Path(job["file"]).with_suffix(".bin"))):
        raise SystemExit(f"ncnn cannot load {job['file']}")
    source, result = net.input_names()[0], net.output_names()[0]

    def extract(mat):
        extractor = net.create_extractor()
        extractor.input(source, mat)
        return extractor.extract(result)[1]

    return extract


def openvino_request(job):
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": job["threads"] or 0}
    return openvino.Core().compile_model(job["file"], "CPU", settings).create_infer_request()


def to_input(job):
    """Resized pixels to the model's input, with no step that this model does not need."""
    spec = job["input"]
    scaling = job["normalization"] or {"mean": [0, 0, 0], "std": [255, 255, 255]}
    mean, gain = np.float32(scaling["mean"]), 1 / np.float32(scaling["std"])
    is_raw = not mean.any() and (gain == 1).all()

    def convert(pixels):
        if spec["dtype"] == "int8":
            pixels = (pixels ^ 128).view(np.int8)
        elif spec["dtype"] != "uint8":
            pixels = pixels.astype(spec["dtype"])
            pixels = (
                pixels if is_raw else ((pixels - mean) * gain).astype(spec["dtype"], copy=False)
            )
        return (pixels.transpose(2, 0, 1) if spec["layout"] == "nchw" else pixels)[None]

    return convert


def best_of(scores):
    scores = scores.ravel().astype(np.float32)
    terms = np.exp(scores - scores.max())
    return terms.argmax(), terms.max() / terms.sum()


def pil_labeller(job):
    from PIL import Image

    run, convert = usual_runtime(job), to_input(job)
    size = job["input"]["width"], job["input"]["height"]
    return lambda frame: best_of(
        run(convert(np.asarray(Image.fromarray(frame).resize(size, Image.BILINEAR))))
    )


def opencv_labeller(job, interpolation="INTER_LINEAR"):
    import cv2

    cv2.setNumThreads(1)
    run, convert = usual_runtime(job), to_input(job)
    size = job["input"]["width"], job["input"]["height"]
    resized = np.empty((*size[::-1], 3), np.uint8)
    method = getattr(cv2, interpolation)
    return lambda frame: best_of(run(convert(cv2.resize(frame, size, resized, 0, 0, method))))


def torch_labeller(job):
    import timm
    import torch
    from PIL import Image
    from torchvision import transforms

    torch.set_num_threads(job["threads"])
    torch.set_grad_enabled(False)
    network = timm.create_model("mobilenetv4_conv_small", num_classes=job["class_count"]).eval()
    normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    transform = transforms.Compose(
        [transforms.Resize((224, 224)), transforms.ToTensor(), normalize]
    )
    return lambda frame: network(transform(Image.fromarray(frame))[None]).softmax(1).max(1)


def label_files(job):
    """A pool of threads, each with an interpreter of its own, on files that OpenCV decodes."""
    import threading
    from concurrent.futures import ThreadPoolExecutor

    import cv2

    own = threading.local()

    def label(path):
        if not hasattr(own, "label"):
            own.label = opencv_labeller(job)
        return own.label(cv2.imread(path, cv2.IMREAD_COLOR_RGB))

    with ThreadPoolExecutor(job["workers"]) as pool:
        return [int(index) for index, _ in pool.map(label, job["paths"])]


def label_frames(label, job):
    """Frame to label on the product's own frames, flat out or at job["fps"]."""
    frames = cycle(list(np.load(job["frames"])))
    period_s = 1 / job["fps"] if job.get("fps") else 0
    for seconds in (0.2, job["seconds"]):  # the first pass warms up
        images, start_s, start_cpu_s = 0, time.monotonic(), time.process_time()
        while (elapsed_s := time.monotonic() - start_s) < seconds:
            label(next(frames))
            images += 1
            if period_s:
                time.sleep(max(0, start_s + images * period_s - time.monotonic()))
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {
        "ips": images / elapsed_s,
        "cpu_ms": 1000 * (time.process_time() - start_cpu_s) / images,
        "rss_mb": int(peak_kib) * 1024 / 1e6,
    }


def bare_call(job):
    """The runtime's own call and nothing else, on an input that is already in place."""
    spec = job["input"]
    image = np.random.default_rng(0).integers(0, 127, spec["shape"]).astype(spec["dtype"])
    if job["runtime"] == "onnxruntime":
        run = usual_runtime(job)
        return lambda: run(image)
    if job["runtime"] == "ncnn":
        extract = ncnn_call(job | {"passive": True})
        import ncnn

        return partial(extract, ncnn.Mat(image[0]).clone())
    if job["runtime"] == "openvino":
        request = openvino_request(job)
        request.get_input_tensor().data[...] = image
        return partial(request.infer, share_outputs=True)
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=job["file"], num_threads=job["threads"])
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
    return interpreter.invoke


def median_ms(call, seconds):
    times_s, end_s = [], time.monotonic() + seconds
    while (start_s := time.monotonic()) < end_s:
        call()
        times_s.append(time.monotonic() - start_s)
    return 1000 * median(times_s)


def bare_loop(job):
    call = bare_call(job)
    median_ms(call, 0.2)
    return {"ms": median_ms(call, job["seconds"])}


def loadgen(job):
    import mlperf_loadgen as lg

    call = bare_call(job)
    median_ms(call, 0.2)

    def issue(samples):
        call()
        lg.QuerySamplesComplete([lg.QuerySampleResponse(samples[0].id, 0, 0)])

    settings, logging = lg.TestSettings(), lg.LogSettings()
    settings.scenario, settings.mode = lg.TestScenario.SingleStream, lg.TestMode.PerformanceOnly
    settings.min_duration_ms, settings.min_query_count = int(1000 * job["seconds"]), 8
    settings.single_stream_expected_latency_ns = 50_000
    system = lg.ConstructSUT(issue, lambda: None)
    library = lg.ConstructQSL(1, 1, lambda _: None, lambda _: None)
    with tempfile.TemporaryDirectory() as folder:
        logging.log_output.outdir, logging.enable_trace = folder, False
        lg.StartTestWithLogSettings(system, library, settings, logging)
        summary = (Path(folder) / "mlperf_log_summary.txt").read_text()
    lg.DestroyQSL(library)
    lg.DestroySUT(system)
    return {"ms": int(re.findall(r"50.00 percentile latency \(ns\)\s*: (\d+)", summary)[0]) / 1e6}


SCRIPTS = {
    "pil": lambda job: label_frames(pil_labeller(job), job),
    "opencv": lambda job: label_frames(opencv_labeller(job), job),
    "opencv-area": lambda job: label_frames(opencv_labeller(job, "INTER_AREA"), job),
    "torch": lambda job: label_frames(torch_labeller(job), job),
    "pool": label_files,
    "bare": bare_loop,
    "loadgen": loadgen,
}

if __name__ == "__main__":
    print(json.dumps(SCRIPTS[sys.argv[1]](json.load(sys.stdin))))
