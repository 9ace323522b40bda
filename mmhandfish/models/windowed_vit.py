"""A self-supervised vision transformer as a detection backbone."""

from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from mmengine.runner import CheckpointLoader
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from mmhandfish.view import tile_starts


@MODELS.register_module()
class WindowedViT(BaseModule):
    """DINOv2 on square windows, blended into one feature map of stride 14.

    A ViT trained on small crops draws boxes too small when it is shown a whole frame. Windows of the training size
    avoid that, and make the cost linear in the frame's area.

    Args:
        window: Side of a window in patches; training crops have this size.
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
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.window, self.out_indices, self.frozen_stages = window, out_indices, frozen_stages
        self.vit: Any = VisionTransformer(
            img_size=window * self.PATCH,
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

    def train(self, mode: bool = True) -> "WindowedViT":
        super().train(mode)
        if self.frozen_stages >= 0:
            for parameter in self.vit.parameters(recurse=False):
                parameter.requires_grad_(False)
            for module in (self.vit.patch_embed, *self.vit.blocks[: self.frozen_stages]):
                module.requires_grad_(False).eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """(n, 3, height, width) to (n, len(out_indices) × embed_dim, height / 14, width / 14), rounded up."""
        windows, tops, lefts = self.cut(images)
        size, tokens = self.window, self.encode(windows)
        rows, columns = tops[-1] + size, lefts[-1] + size
        channels = tokens.shape[-1]
        if len(tops) * len(lefts) > 1:
            tokens = tokens.reshape(len(tops), len(lefts), -1, size, size, channels).permute(2, 0, 3, 1, 4, 5)
            tokens = self._blend(tops, rows).to(tokens) @ tokens.reshape(
                -1, len(tops) * size, len(lefts) * size * channels
            )
            tokens = self._blend(lefts, columns).to(tokens) @ tokens.reshape(-1, len(lefts) * size, channels)
        return (tokens.reshape(-1, rows, columns, channels).permute(0, 3, 1, 2),)

    def cut(self, images: Tensor) -> tuple[Tensor, list[int], list[int]]:
        """The (windows × n, 3, side, side) windows of padded images, and their top and left edges in patches."""
        size, patch = self.window, self.PATCH
        rows, columns = (max(size, -(-int(side) // patch)) for side in images.shape[2:])
        images = nn.functional.pad(images, (0, columns * patch - images.shape[3], 0, rows * patch - images.shape[2]))
        # Overlap makes a small picture's boxes better. A large one's it did not, and it would cost half as much again.
        tops, lefts = (tile_starts(length, size, size // 2 * (length <= 2 * size)) for length in (rows, columns))
        side = size * patch
        windows = [images[:, :, y * patch :, x * patch :][:, :, :side, :side] for y in tops for x in lefts]
        return torch.cat(windows), tops, lefts

    def encode(self, windows: Tensor) -> Tensor:
        """(n, 3, side, side) windows to (n, patches, channels)."""
        for block in self.vit.blocks:
            block.attn.fused_attn = windows.is_cuda  # on a CPU, plain products are faster at these few tokens
        levels = self.vit.forward_intermediates(
            windows, list(self.out_indices), norm=True, intermediates_only=True, output_fmt="NLC"
        )
        return torch.cat(levels, dim=2)

    def _blend(self, starts: list[int], length: int) -> Tensor:
        """Along one axis, the (length, windows × size) share of each window's patch in each of the frame's.

        Patches at a window's edge, which see least, count least.
        """
        places = np.arange(self.window)
        weights = np.zeros((length, len(starts), self.window), np.float32)
        for index, start in enumerate(starts):
            weights[start + places, index, places] = np.minimum(places + 0.5, self.window - 0.5 - places)
        return torch.from_numpy(weights.reshape(length, -1) / weights.sum(axis=(1, 2))[:, None])
