"""A self-supervised vision transformer as a detection backbone."""

import math
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from mmengine.runner import CheckpointLoader
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from mmhandfish.detections.view import tile_starts


@MODELS.register_module()
class WindowedViT(BaseModule):
    """DINOv2 on windows, blended into one feature map of stride 14.

    A ViT trained on small crops draws boxes too small when it is shown a whole frame. Windows of about the training
    size avoid that, and make the cost linear in the frame's area.

    Args:
        window: The longest side of a window, in patches. Training crops are no larger.
        overlap: Make every window that large, and overlap them in a small picture. Otherwise a picture is divided
            evenly, so that hardly any patch is computed twice.
        out_indices: Blocks, from 0, whose outputs are concatenated. Later blocks are not built.
        frozen_stages: How many blocks, after the patch embedding, are not trained; -1 trains everything.
        init_cfg: `Pretrained`, naming weights in timm's layout.
    """

    PATCH = 14

    def __init__(
        self,
        window: int = 16,
        out_indices: tuple[int, ...] = (5, 8, 11),
        embed_dim: int = 384,
        registers: int = 4,
        drop_path_rate: float = 0.0,
        frozen_stages: int = -1,
        overlap: bool = True,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.window, self.out_indices, self.frozen_stages = window, out_indices, frozen_stages
        self.side, self.embed_dim, self.overlap = window * self.PATCH, embed_dim, overlap
        self.vit: Any = VisionTransformer(
            img_size=self.side,
            patch_size=self.PATCH,
            embed_dim=embed_dim,
            depth=max(out_indices) + 1,
            num_heads=embed_dim // 64,
            init_values=1e-5,
            reg_tokens=registers,
            no_embed_class=registers > 0,
            num_classes=0,
            drop_path_rate=drop_path_rate,
            weight_init="skip" if init_cfg else "",
        )
        self.vit.norm = nn.LayerNorm(embed_dim, elementwise_affine=False)
        self.train()

    def init_weights(self) -> None:
        if self.init_cfg:
            weights = CheckpointLoader.load_checkpoint(self.init_cfg["checkpoint"])
            prefix = 0 if self.vit.no_embed_class else 1
            weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], [self.window] * 2, None, prefix)
            self.vit.load_state_dict({name: weights[name] for name in self.vit.state_dict()})

    def train(self, mode: bool = True) -> WindowedViT:
        super().train(mode)
        if self.frozen_stages >= 0:
            for parameter in self.vit.parameters(recurse=False):
                parameter.requires_grad_(False)
            for module in (self.vit.patch_embed, *self.vit.blocks[: self.frozen_stages]):
                module.requires_grad_(False).eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """(n, 3, height, width) to (n, len(out_indices) × embed_dim, height / 14, width / 14), rounded up."""
        windows, y, x = self.cut(images)
        tokens = self.encode(windows)
        rows, columns, channels = int(y.max()) + 1, int(x.max()) + 1, tokens.shape[-1]
        if (count := len(y) * len(x)) > 1:
            patches = tokens.reshape(count, -1, y.shape[1] * x.shape[1], channels).transpose(1, 2).flatten(0, 1)
            tokens = _blend(patches.flatten(1), y, x).reshape(rows * columns, -1, channels).transpose(0, 1)
        return (tokens.reshape(-1, rows, columns, channels).permute(0, 3, 1, 2),)

    def cut(self, images: Tensor) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The (windows × n, patches, embed_dim) tokens of each window, and the rows and columns that windows cover.

        The last two are (windows down, height) and (windows across, width), in patches.
        """
        y, x = (self._spans(math.ceil(int(side) / self.PATCH)) for side in images.shape[2:])
        right, bottom = ((int(span.max()) + 1) * self.PATCH for span in (x, y))
        images = nn.functional.pad(images, (0, right - images.shape[3], 0, bottom - images.shape[2]))
        grid = self.vit.patch_embed.proj(images).permute(0, 2, 3, 1)
        height, width, tops, lefts = y.shape[1], x.shape[1], y[:, 0].tolist(), x[:, 0].tolist()
        windows = [grid[:, top : top + height, left : left + width] for top in tops for left in lefts]
        return (torch.cat(windows) + self._positions(height, width)).flatten(1, 2), y, x

    def _spans(self, length: int) -> np.ndarray:
        """(windows, size) patches that each window covers along a side of `length` patches."""
        if self.overlap:  # it makes a small picture's boxes better, but not a large one's
            size, shared = self.window, self.window // 2 if length <= 2 * self.window else 0
        else:
            size, shared = math.ceil(length / math.ceil(length / self.window)), 0
        return np.add.outer(tile_starts(length, size, shared), np.arange(size))

    def _positions(self, height: int, width: int) -> Tensor:
        """(height, width, embed_dim) position codes: the middle of a full window's, or in training any part."""
        codes = self.vit.pos_embed[0, -(self.window**2) :].reshape(self.window, self.window, -1)
        spare = self.window - np.array([height, width])
        top, left = (np.random.randint(spare + 1) if self.training else spare // 2).tolist()
        return codes[top : top + height, left : left + width]

    def encode(self, windows: Tensor) -> Tensor:
        """(n, patches, embed_dim) tokens to (n, patches, len(out_indices) × embed_dim) features."""
        vit = self.vit
        if vit.no_embed_class:
            prefix = torch.cat([vit.cls_token, vit.reg_token], dim=1)
        else:
            prefix = vit.cls_token + vit.pos_embed[:, :1]
        tokens, levels = torch.cat([prefix.expand(windows.shape[0], -1, -1), windows], dim=1), []
        for index, block in enumerate(vit.blocks):
            block.attn.fused_attn = windows.is_cuda  # on a CPU, plain products are faster at these few tokens
            tokens = block(tokens)
            if index in self.out_indices:
                levels.append(vit.norm(tokens[:, vit.num_prefix_tokens :]))
        return torch.cat(levels, dim=2)


def _blend(patches: Tensor, y: np.ndarray, x: np.ndarray) -> Tensor:
    """One row for each patch of each window to one for each of the frame's, as a weighted mean in a single pass.

    Patches at a window's edge, which see least, count least.
    """
    places = (y[:, None, :, None] * (x.max() + 1) + x[:, None]).ravel()
    down, across = (np.minimum(steps, steps[::-1]) + 0.5 for steps in (y[0], x[0]))
    weights = np.tile(np.outer(down, across).ravel(), len(y) * len(x))
    weights /= np.bincount(places, weights)[places]
    order = np.argsort(places, kind="stable")
    firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
    indices, offsets = (torch.from_numpy(array).to(patches.device) for array in (order, firsts))
    shares = torch.from_numpy(weights[order]).to(patches)
    return nn.functional.embedding_bag(indices, patches, offsets, mode="sum", per_sample_weights=shares)
