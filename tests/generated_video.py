"""Write generated videos, in the forms that cameras do."""

from fractions import Fraction

import av
import numpy as np

TICK = Fraction(1, 1000)


def write_video(path, pictures, codec="libx264", *, rate=25, times=None, pixels="yuv420p", options=None, **tweaks):
    """`pictures` are BGR. `times` are their seconds, if the rate varies. Tweaks: aspect, rotation, created, muxer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=tweaks.get("muxer")) as container:
        if "created" in tweaks:
            container.metadata["creation_time"] = tweaks["created"]
        stream = container.add_stream(codec, rate=rate, options=options)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.thread_count, encoder.gop_size = pixels, 1, tweaks.get("gop", 12)
        if times is not None:
            encoder.time_base = TICK
        if "aspect" in tweaks:
            encoder.sample_aspect_ratio = tweaks["aspect"]
        if "rotation" in tweaks:
            stream.set_display_rotation(tweaks["rotation"])
        for number, picture in enumerate(pictures):
            if number == 0:
                encoder.height, encoder.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="bgr24")
            frame.pts, frame.time_base = (
                (number, 1 / Fraction(rate)) if times is None else (round(times[number] / TICK), TICK)
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(count):
    """96×64 pictures that show their own number as eight bars, over a moving texture."""
    texture = np.random.default_rng(0).integers(0, 255, (8, 12 + count, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    for number in range(count):
        picture = texture[:, 2 * number : 2 * number + 96].copy()
        picture[:32] = (np.unpackbits(np.uint8([number])) * 255).repeat(12)[:, None]
        yield picture


def number_of(picture):
    return int(np.packbits(picture[12, 6::12, 1] > 127)[0])
