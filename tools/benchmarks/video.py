"""The time to scan 1080p H.264, against unpacking it with FFmpeg for MMDetection's `inference_detector`.

python tools/benchmarks/video.py DATA FCOS_RUN RUN

The video is generated: a pan over the AUV frames with sensor noise, at 30 frames a second and 20 Mbit/s. Both sides
search the same frames of it. Ours also measures the scale and the camera's motion, and writes its tracks and report.
FFmpeg runs through PyAV, on all cores. Neither side's model loading is timed.
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import av
import cv2
import numpy as np
import torch
import typer
from scan_speed import stock_detector

from mmhandfish.cli import run
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.ruler import Ruler
from mmhandfish.survey.scan import scan
from mmhandfish.utils.images import EVERY, list_images, read_image

WIDTH, HEIGHT, RATE = 1920, 1080, 30
FILMED = 4  # s that are encoded; a longer video repeats them
PAN = 18  # px a frame


def write_video(frames: Path, path: Path, seconds: int) -> None:
    stills = [cv2.resize(read_image(frames / name), (WIDTH, HEIGHT)) for name in list_images(frames)[:3]]
    seafloor, noise = np.vstack(stills), np.random.default_rng(0).integers(0, 6, (2 * HEIGHT, WIDTH, 3), np.uint8)
    piece = path.with_stem("piece")
    with av.open(str(piece), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": str(RATE), "b": "20M"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number in range(FILMED * RATE):
            picture = cv2.add(seafloor[number * PAN :][:HEIGHT], noise[number * 7 :][:HEIGHT]).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="bgr24")))
        container.mux(stream.encode())
    with av.open(str(piece)) as source, av.open(str(path), "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        for start in range(0, seconds, FILMED):
            source.seek(0)
            for packet in source.demux(video=0):
                if packet.pts is not None and packet.dts is not None:
                    shift = round(start / float(packet.time_base))
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)


def unpack(video: Path, folder: Path) -> list[Path]:
    """What `ffmpeg -i VIDEO -vf fps=2 %d.jpg` does."""
    paths = []
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for number, frame in enumerate(container.decode(video=0)):
            if number % round(RATE * EVERY) == 0:
                paths.append(folder / f"{number}.jpg")
                frame.save(paths[-1])
    return paths


def main(
    data: Path,
    fcos_run: Path,
    default_run: Path,
    seconds: Annotated[int, typer.Option(help="Of video.")] = 120,
    stock_frames: Annotated[int, typer.Option(help="Frames on which `inference_detector` is timed.")] = 5,
) -> None:
    stock, detector = stock_detector(fcos_run), load_detector(default_run)
    Ruler.of(detector)  # made once for a run, like its faster model
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_video(data / "auv_frames", video := folder / "dive.mp4", seconds)
        started = time.perf_counter()
        paths = unpack(video, folder)
        unpacking = time.perf_counter() - started

        stock(paths[0])
        started = time.perf_counter()
        for path in paths[:stock_frames]:
            stock(path)
        theirs = unpacking + (time.perf_counter() - started) / stock_frames * len(paths)

        started = time.perf_counter()
        scan(detector, video, folder / "results")
        ours = time.perf_counter() - started
    minutes = 60 / (len(paths) * EVERY)  # for an hour of video, per second measured
    print(f"{torch.get_num_threads()} threads, {detector.runtime}, {len(paths)} frames. Minutes for an hour of video:")
    print(f"FFmpeg and inference_detector {theirs * minutes:.0f}, of which unpacking {unpacking * minutes:.1f}")
    print(f"mmhandfish scan {ours * minutes:.1f}, which is {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    run(partial(typer.run, main))
