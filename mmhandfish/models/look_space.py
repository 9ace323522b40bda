"""A short description of how a box looks, by which a review finds its like."""

import torch
from torch import Tensor, nn


class LookSpace(nn.Module):
    """The `size` principal components of the last `channels` features, among the places that a detector takes up.

    It follows them through training by subspace iteration, so that the finished weights hold one fixed basis.
    """

    MEMORY = 0.99  # of the covariance, from one batch to the next
    basis: Tensor
    covariance: Tensor

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.register_buffer("basis", torch.eye(channels, min(size, channels)))
        self.register_buffer("covariance", 1e-3 * torch.eye(channels), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """(…, any number of channels) to (…, size)."""
        return features[..., -len(self.basis) :].float() @ self.basis

    @torch.no_grad()
    def learn(self, features: Tensor) -> None:
        """Take in (n, any number of channels) features, n being at least 2."""
        with torch.autocast(features.device.type, enabled=False):
            self.covariance.lerp_(features[:, -len(self.basis) :].float().T.cov(), 1 - self.MEMORY)
            self.basis.copy_(torch.linalg.qr((self.covariance @ self.basis).cpu()).Q)
