"""Segment Anything models behind one interface: embed pictures once, then prompt them as often as needed."""

import pickle
import timeit
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from mmhandfish.utils.devices import choose_device, fast_dtype
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json
from mmhandfish.utils.hub import fetch

FULL_SIZE = 1024  # px: the input that every Segment Anything model was trained on
MEAN, DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # ImageNet, RGB
VIT_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
PRODUCTS, OVERHEAD = 56, 0.03  # a view takes as long as so many of `seconds_per_view`'s products, and seconds more
MOST_THREADS = 4  # that so small a view keeps busy

Embedding = list[torch.Tensor]  # (pictures, channels, height, width) at each stride; the coarsest is last


class Backend(ABC):
    """A model on a device. Only the image encoder runs in reduced precision, and only where that is faster."""

    resizable = False  # whether the encoder takes inputs smaller than FULL_SIZE

    def __init__(self, model: Any, encoder: Any, device: torch.device) -> None:
        self.device, self.dtype = device, fast_dtype(device)
        self.model = model.to(device).eval()
        self.encoder = encoder.to(self.dtype)
        self.batch = 1 if not self.resizable else 8 if device.type == "cpu" else 64  # pictures or prompts at a time

    @torch.inference_mode()
    def embed(self, pictures: Sequence[np.ndarray], size: int) -> Embedding:
        """Embed (height, width, 3) BGR pictures, stretched to `size` px square: a multiple of 32, if `resizable`."""
        size = size if self.resizable else FULL_SIZE
        squares = np.stack([_square(picture, size) for picture in pictures])
        pixels = torch.from_numpy((squares[..., ::-1] - MEAN) / DEVIATION).permute(0, 3, 1, 2)
        return self._encode(pixels.to(self.device, self.dtype))

    def features(self, embedding: Embedding) -> np.ndarray:
        """(pictures, height, width, channels): how each cell of 16 px looks to the model."""
        return embedding[-1].permute(0, 2, 3, 1).cpu().numpy()

    @torch.inference_mode()
    def predict(
        self,
        embedding: Embedding,
        pictures: Sequence[int],
        clicks: np.ndarray,
        positive: np.ndarray,
        boxes: np.ndarray | None,
        several: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(n, m, h, w) mask logits for n prompts, and the (n, m) IoUs that the model expects of them.

        Args:
            pictures: Which embedded picture each prompt is about. Coordinates run from 0 to 1 across it.
            clicks: (n, k, 2) x, y. k may be 0.
            positive: (n, k) bool: whether a click is on the animal.
            boxes: (n, 4) x1, y1, x2, y2.
            several: Give m = 3 readings of an ambiguous prompt, and not 1.
        """

        def pixels(coordinates: np.ndarray) -> torch.Tensor:
            return torch.tensor(coordinates * FULL_SIZE - 0.5, dtype=torch.float32, device=self.device)

        logits, scores = self._decode(
            [level[list(pictures)] for level in embedding],
            pixels(clicks),
            torch.tensor(positive, dtype=torch.long, device=self.device),
            None if boxes is None else pixels(boxes),
            several,
        )
        return logits.cpu().numpy(), scores.clamp(0, 1).cpu().numpy()

    def _encode(self, pixels: torch.Tensor) -> Embedding:
        return [self.encoder(pixels)[0].float()]

    @abstractmethod
    def _decode(
        self,
        embedding: Embedding,
        clicks: torch.Tensor,
        labels: torch.Tensor,
        boxes: torch.Tensor | None,
        several: bool,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`predict`, in pixels of a full-size input, with one row of `embedding` for each prompt."""


def _square(picture: np.ndarray, size: int) -> np.ndarray:
    shrinking = min(picture.shape[:2]) > size
    return cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


class SegmentAnything(Backend):
    """The `segment-anything` package with an official ViT-B, L or H checkpoint."""

    def __init__(self, checkpoint: Path, device: torch.device) -> None:
        from segment_anything import sam_model_registry

        try:
            weights = torch.load(checkpoint, map_location="cpu", weights_only=True)
            model = sam_model_registry[VIT_BY_WIDTH[weights["image_encoder.pos_embed"].shape[-1]]]()
            model.load_state_dict(weights)
        except pickle.UnpicklingError, EOFError, RuntimeError, LookupError, TypeError:
            raise InputError(
                f"{checkpoint}: not the plain weights of SAM ViT-B, L or H; give SAM 2 by its Hugging Face name"
            ) from None
        super().__init__(model, model.image_encoder, device)

    def _encode(self, pixels: torch.Tensor) -> Embedding:
        return [self.encoder(pixels).float()]

    def _decode(
        self,
        embedding: Embedding,
        clicks: torch.Tensor,
        labels: torch.Tensor,
        boxes: torch.Tensor | None,
        several: bool,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        prompts = self.model.prompt_encoder
        sparse, dense = prompts((clicks, labels), boxes, None)
        return self.model.mask_decoder(embedding[0], prompts.get_dense_pe(), sparse, dense, several)


class HuggingFaceSam(Backend):
    """The first Segment Anything, through `transformers`."""

    def __init__(self, model: Any, device: torch.device) -> None:
        super().__init__(model, model.vision_encoder, device)

    def _decode(
        self,
        embedding: Embedding,
        clicks: torch.Tensor,
        labels: torch.Tensor,
        boxes: torch.Tensor | None,
        several: bool,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(
            image_embeddings=embedding[0],
            input_points=clicks[:, None],
            input_labels=labels[:, None],
            input_boxes=None if boxes is None else boxes[:, None],
            multimask_output=several,
        )
        return output.pred_masks[:, 0], output.iou_scores[:, 0]


class HuggingFaceSam2(Backend):
    """SAM 2, whose cost can shrink with the picture: a 224 px input takes a thirtieth of the work of a full one.

    A small input is shown as the middle of a full-size canvas, by giving it that part of the position codes.
    Squeezing the whole canvas's codes onto it, as the model would by itself, gives much worse masks.
    """

    resizable = True

    def __init__(self, model: Any, device: torch.device) -> None:
        super().__init__(model, model.vision_encoder, device)
        for block in self.encoder.backbone.blocks:
            block.attn.forward = partial(_attend, block.attn)
        with torch.no_grad():
            self.encoder_positions = self.encoder.backbone._get_pos_embed((FULL_SIZE // 4, FULL_SIZE // 4))
            self.decoder_positions = model.get_image_wide_positional_embeddings()

    @staticmethod
    def _middle(size: int, stride: int) -> slice:
        """The cells of a full-size grid that an input covers. It starts on an edge of the attention windows."""
        start = (FULL_SIZE - size) // 64 * 32
        return slice(start // stride, (start + size) // stride)

    def _encode(self, pixels: torch.Tensor) -> Embedding:
        hiera, decoder, middle = self.encoder.backbone, self.model.mask_decoder, self._middle(pixels.shape[-1], 4)
        tokens, stages = hiera.patch_embed(pixels) + self.encoder_positions[:, middle, middle], []
        for index, block in enumerate(hiera.blocks):
            tokens = block(tokens)
            if index in hiera.stage_ends:
                stages.append(tokens)
        coarse, medium, fine = (level.float() for level in self.encoder.neck(stages)[0][-3:])
        return [decoder.conv_s0(fine), decoder.conv_s1(medium), coarse + self.model.no_memory_embedding.view(-1, 1, 1)]

    def _decode(
        self,
        embedding: Embedding,
        clicks: torch.Tensor,
        labels: torch.Tensor,
        boxes: torch.Tensor | None,
        several: bool,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        size = embedding[-1].shape[-1] * 16
        middle = self._middle(size, 16)

        def placed(pixels: torch.Tensor) -> torch.Tensor:
            return ((pixels + 0.5) * size / FULL_SIZE - 0.5 + middle.start * 16)[:, None]

        sparse, dense = self.model.prompt_encoder(
            placed(clicks), labels[:, None], None if boxes is None else placed(boxes), None
        )
        dense = dense[..., middle, middle]
        positions = self.decoder_positions[..., middle, middle].expand_as(dense)
        logits, scores, *_ = self.model.mask_decoder(embedding[-1], positions, sparse, dense, several, embedding[:-1])
        return logits[:, 0], scores[:, 0]


def _attend(layer: Any, hidden_states: torch.Tensor) -> torch.Tensor:
    """SAM 2's attention on (windows, height, width, channels). The one in `transformers` does its work twice."""
    query, key, value = layer.qkv(hidden_states).chunk(3, -1)
    if layer.query_stride:
        query = torch.max_pool2d(query.permute(0, 3, 1, 2), layer.query_stride).permute(0, 2, 3, 1)
    q, k, v = (
        x.flatten(1, 2).unflatten(-1, (layer.num_attention_heads, -1)).transpose(1, 2) for x in (query, key, value)
    )
    if k.shape[-2] > 256:
        mixed = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    else:  # the fused kernel is slower on small windows
        mixed = (q * layer.scale @ k.mT).softmax(-1) @ v
    return layer.proj(mixed.transpose(1, 2).reshape(query.shape))


def seconds_per_view(device: str | None = None) -> float:
    """About how long the default model takes for one view and its prompts, judged by one of its matrix products."""
    place = choose_device(device)
    if place.type != "cpu":
        return OVERHEAD
    tokens, layer = (torch.ones(rows, 384, dtype=fast_dtype(place)) for rows in (196, 1536))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on a busy machine, threads that wait for each other would swamp so short a product
    try:
        fastest = min(timeit.repeat(lambda: torch.nn.functional.linear(tokens, layer), number=1, repeat=30))
    finally:
        torch.set_num_threads(threads)
    return OVERHEAD + PRODUCTS * fastest / min(threads, MOST_THREADS)


def load_backend(model: str | Path, device: str | None = None) -> Backend:
    """Load an official `.pth` file, a folder saved by `transformers`, or a Hugging Face name."""
    path, place = Path(model), choose_device(device)
    if path.is_file():
        return SegmentAnything(path, place)
    if path.suffix in (".pth", ".pt"):
        raise InputError(f"{model}: no such file")
    if not path.is_dir():
        path = fetch(str(model), "config.json").parent
        fetch(str(model))

    import transformers

    try:
        kind = read_json(path / "config.json").get("model_type")
        with _quiet(transformers.logging):  # SAM 2 checkpoints also hold video layers, which it would list
            options: dict[str, Any] = {"use_safetensors": True, "dtype": torch.float32, "local_files_only": True}
            if kind == "sam":
                return HuggingFaceSam(transformers.SamModel.from_pretrained(model, **options), place)
            if kind in ("sam2", "sam2_video"):
                return HuggingFaceSam2(transformers.Sam2Model.from_pretrained(model, **options), place)
    except (OSError, ValueError) as error:
        raise InputError(f"{model}: cannot load this model: {str(error).splitlines()[0]}") from None
    raise InputError(f"{model}: not a SAM or SAM 2 model")


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Hold back the notices and progress bars of `transformers`, for this block only."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
