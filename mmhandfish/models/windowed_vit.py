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

from mmhandfish.detections.view import tile_starts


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
        self.side = window * self.PATCH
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
        rows, columns, channels = tops[-1] + size, lefts[-1] + size, tokens.shape[-1]
        if (count := len(tops) * len(lefts)) > 1:
            patches = tokens.reshape(count, -1, size * size, channels).transpose(1, 2).reshape(count * size * size, -1)
            tokens = self._blend(patches, tops, lefts).reshape(rows * columns, -1, channels).transpose(0, 1)
        return (tokens.reshape(-1, rows, columns, channels).permute(0, 3, 1, 2),)

    def cut(self, images: Tensor) -> tuple[Tensor, list[int], list[int]]:
        """The (windows × n, 3, side, side) windows of padded images, and their top and left edges in patches."""
        size, patch, side = self.window, self.PATCH, self.side
        rows, columns = (max(size, -(-int(length) // patch)) for length in images.shape[2:])
        images = nn.functional.pad(images, (0, columns * patch - images.shape[3], 0, rows * patch - images.shape[2]))
        # Overlap makes a small picture's boxes better. A large one's it did not, and it would cost half as much again.
        tops, lefts = (tile_starts(length, size, size // 2 * (length <= 2 * size)) for length in (rows, columns))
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

    def _blend(self, patches: Tensor, tops: list[int], lefts: list[int]) -> Tensor:
        """One row for each patch of each window to one for each of the frame's, as a weighted mean in a single pass.

        Patches at a window's edge, which see least, count least.
        """
        steps = np.arange(self.window)
        y, x = np.add.outer(tops, steps), np.add.outer(lefts, steps)
        places = (y[:, None, :, None] * (x.max() + 1) + x[:, None]).ravel()
        inward = np.minimum(steps, steps[::-1]) + 0.5
        weights = np.tile(np.outer(inward, inward).ravel(), len(tops) * len(lefts))
        weights /= np.bincount(places, weights)[places]
        order = np.argsort(places, kind="stable")
        firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
        indices, offsets = (torch.from_numpy(array).to(patches.device) for array in (order, firsts))
        shares = torch.from_numpy(weights[order]).to(patches)
        return nn.functional.embedding_bag(indices, patches, offsets, mode="sum", per_sample_weights=shares)
