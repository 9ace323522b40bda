"""Segment Anything models behind one interface: embed a picture once, then prompt it as often as needed."""

import pickle
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.hub import cached

FULL_SIZE = 1024  # px: the input that every Segment Anything model was trained on
MEAN, DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # ImageNet, RGB
VIT_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}


class Backend(ABC):
    """A model on the best device. Only the image encoder runs in bfloat16, and only where the hardware has it."""

    resizable = False  # whether the encoder takes inputs smaller than FULL_SIZE

    def __init__(self, model: Any, encoder: Any) -> None:
        if torch.cuda.is_available():
            self.device, half = torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            self.device, half = torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()
        self.dtype = torch.bfloat16 if half else torch.float32
        self.model = model.to(self.device).eval()
        self.encoder = encoder.to(self.dtype)

    @torch.inference_mode()
    def embed(self, picture: np.ndarray, size: int) -> Any:
        """Embed a (height, width, 3) BGR picture, stretched to `size` px square: a multiple of 32, if `resizable`."""
        size = size if self.resizable else FULL_SIZE
        shrinking = min(picture.shape[:2]) > size
        picture = cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)
        pixels = torch.from_numpy((picture[..., ::-1] - MEAN) / DEVIATION).permute(2, 0, 1)[None]
        return self._encode(pixels.to(self.device, self.dtype))

    @torch.inference_mode()
    def predict(
        self, embedding: Any, clicks: np.ndarray, positive: np.ndarray, boxes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Answer n prompts. Coordinates run from 0 to 1 across the picture.

        `clicks` is (n, k, 2) x, y, and k may be 0; `positive` is (n, k) bool; `boxes` is (n, 4) x1, y1, x2, y2.
        Returns (n, m, h, w) mask logits and the (n, m) IoUs that the model expects of them.
        A single click is ambiguous and gives m = 3; any other prompt gives m = 1.
        """

        def pixels(coordinates: np.ndarray) -> torch.Tensor:
            return torch.tensor(coordinates * FULL_SIZE - 0.5, dtype=torch.float32, device=self.device)

        logits, scores = self._decode(
            embedding,
            pixels(clicks),
            torch.tensor(positive, dtype=torch.long, device=self.device),
            None if boxes is None else pixels(boxes),
            several=boxes is None and clicks.shape[1] == 1,
        )
        return logits.cpu().numpy(), scores.clamp(0, 1).cpu().numpy()

    def _encode(self, pixels: torch.Tensor) -> Any:
        return self.encoder(pixels)[0].float()

    @abstractmethod
    def _decode(
        self, embedding: Any, clicks: torch.Tensor, labels: torch.Tensor, boxes: torch.Tensor | None, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]: ...


class SegmentAnything(Backend):
    """The `segment-anything` package with an official ViT-B, L or H checkpoint."""

    def __init__(self, checkpoint: Path) -> None:
        try:
            from segment_anything import sam_model_registry
        except ImportError:
            raise InputError(f"{checkpoint}: this checkpoint needs `pip install segment-anything`") from None
        try:
            weights = torch.load(checkpoint, map_location="cpu", weights_only=True)
            model = sam_model_registry[VIT_BY_WIDTH[weights["image_encoder.pos_embed"].shape[-1]]]()
            model.load_state_dict(weights)
        except (pickle.UnpicklingError, EOFError, RuntimeError, LookupError, TypeError):
            raise InputError(
                f"{checkpoint}: not the plain weights of SAM ViT-B, L or H; give SAM 2 by its Hugging Face name"
            ) from None
        super().__init__(model, model.image_encoder)

    def _decode(
        self, embedding: Any, clicks: torch.Tensor, labels: torch.Tensor, boxes: torch.Tensor | None, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        prompts = self.model.prompt_encoder
        sparse, dense = prompts((clicks, labels), boxes, None)
        return self.model.mask_decoder(embedding[None], prompts.get_dense_pe(), sparse, dense, several)


class HuggingFaceSam(Backend):
    """The first Segment Anything, through `transformers`."""

    def __init__(self, model: Any) -> None:
        super().__init__(model, model.vision_encoder)

    def _decode(
        self, embedding: Any, clicks: torch.Tensor, labels: torch.Tensor, boxes: torch.Tensor | None, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(
            image_embeddings=embedding,
            input_points=clicks[None],
            input_labels=labels[None],
            input_boxes=None if boxes is None else boxes[None],
            multimask_output=several,
        )
        return output.pred_masks[0], output.iou_scores[0]


class HuggingFaceSam2(Backend):
    """SAM 2, whose cost can shrink with the picture: a 224 px input takes a thirtieth of the work of a full one.

    A small input is shown as the middle of a full-size canvas, by giving it that part of the position codes.
    Squeezing the whole canvas's codes onto it, as the model would by itself, gives much worse masks.
    """

    resizable = True

    def __init__(self, model: Any) -> None:
        super().__init__(model, model.vision_encoder)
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

    def _encode(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        hiera, decoder, middle = self.encoder.backbone, self.model.mask_decoder, self._middle(pixels.shape[-1], 4)
        tokens, stages = hiera.patch_embed(pixels) + self.encoder_positions[:, middle, middle], []
        for index, block in enumerate(hiera.blocks):
            tokens = block(tokens)
            if index in hiera.stage_ends:
                stages.append(tokens)
        coarse, medium, fine = (level.float() for level in self.encoder.neck(stages)[0][-3:])
        return [decoder.conv_s0(fine), decoder.conv_s1(medium), coarse + self.model.no_memory_embedding.view(-1, 1, 1)]

    def _decode(
        self, embedding: Any, clicks: torch.Tensor, labels: torch.Tensor, boxes: torch.Tensor | None, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        size = embedding[-1].shape[-1] * 16
        middle = self._middle(size, 16)

        def placed(pixels: torch.Tensor) -> torch.Tensor:
            return ((pixels + 0.5) * size / FULL_SIZE - 0.5 + middle.start * 16)[None]

        sparse, dense = self.model.prompt_encoder(
            placed(clicks), labels[None], None if boxes is None else placed(boxes), None
        )
        positions, dense = self.decoder_positions[..., middle, middle], dense[..., middle, middle]
        logits, scores, *_ = self.model.mask_decoder(embedding[-1], positions, sparse, dense, several, embedding[:-1])
        return logits[0], scores[0]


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


def load_backend(model: str) -> Backend:
    """Load an official `.pth` file, a folder saved by `transformers`, or a Hugging Face name."""
    path = Path(model)
    if path.is_file():
        return SegmentAnything(path)
    if path.suffix in (".pth", ".pt"):
        raise InputError(f"{model}: no such file")

    import transformers

    transformers.logging.set_verbosity_error()  # SAM 2 checkpoints also hold video layers, which it would list
    transformers.logging.disable_progress_bar()
    try:
        local = {"local_files_only": path.is_dir() or bool(cached(model) and cached(model, "config.json"))}
        options: dict[str, Any] = {"use_safetensors": True, "dtype": torch.float32, **local}
        kind = transformers.PreTrainedConfig.get_config_dict(model, **local)[0].get("model_type")
        if kind == "sam":
            return HuggingFaceSam(transformers.SamModel.from_pretrained(model, **options))
        if kind in ("sam2", "sam2_video"):
            return HuggingFaceSam2(transformers.Sam2Model.from_pretrained(model, **options))
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{model}: cannot load it as a model folder or a Hugging Face name: {cause}") from None
    raise InputError(f"{model}: not a SAM or SAM 2 model")
