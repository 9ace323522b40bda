"""An FCOS head whose classes need no gradient steps, for a first detector on frozen features."""

from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from mmhandfish.models.point_head import PointFCOSHead

GROUND, ANIMAL = -5.5, 2.0  # the logits of a usual position, and of a usual animal
SPREAD = 0.25  # of its box: the deviation of the Gaussian by which positions count towards an animal
SURE = 5.0  # the logit of every position's centreness
POOLED = 0.6  # share of a position's logit that is the mean over its 3×3 neighbours


@MODELS.register_module()
class DiscriminantHead(PointFCOSHead):
    """One-level FCOS without towers. Its class layer is Fisher's linear discriminant, solved anew after each batch.

    That compares a class's mean features with those of all positions, so no ground is ever called background, and
    frames may hold unmarked animals. The discriminant is divided by a position's squared Mahalanobis distance, or
    anything strange, such as a rope, would score as high as an animal.
    Every box is a square of one learnt size, as a few animals teach no shapes.

    Args:
        shrinkage: What is added to the covariance's diagonal, as a share of its mean.
    """

    products: Tensor  # (channels, channels) sum over all positions
    sums: Tensor  # (1 + classes, channels) over all positions, then each class's
    counts: Tensor  # (1 + classes, 1)

    def __init__(self, num_classes: int, in_channels: int, shrinkage: float = 0.5, **kwargs: Any) -> None:
        kwargs.update(stacked_convs=0, init_cfg=None)
        super().__init__(num_classes, in_channels, **kwargs)
        self.shrinkage = shrinkage
        del self.conv_centerness
        self.scales.requires_grad_(False)
        self.register_buffer("products", torch.zeros(in_channels, in_channels), persistent=False)
        self.register_buffer("sums", torch.zeros(1 + num_classes, in_channels), persistent=False)
        self.register_buffer("counts", torch.zeros(1 + num_classes, 1), persistent=False)

    def _init_predictor(self) -> None:
        self.whiten = nn.Conv2d(self.in_channels, self.in_channels, 1).requires_grad_(False)
        self.conv_cls = nn.Conv2d(self.in_channels, self.num_classes, 1, bias=False).requires_grad_(False)
        self.log_reach = nn.Parameter(torch.tensor(3.3))  # of the px from a position to each side of its box

    @torch.no_grad()
    def learn(self, maps: Tensor, animals: list[InstanceData]) -> None:
        """Add (n, channels, height, width) features with each picture's animals, and solve the class layer."""
        (points,) = self.prior_generator.grid_priors([maps.shape[2:]], device=maps.device)
        features = maps.permute(0, 2, 3, 1).flatten(0, 2).float()
        with torch.autocast(maps.device.type, enabled=False):
            self.products += features.T @ features
            weights = torch.cat([self._membership(points, some) for some in animals], dim=1)
            self.sums += weights @ features
            self.counts += weights.sum(dim=1, keepdim=True)
            self._solve()

    def _membership(self, points: Tensor, animals: InstanceData) -> Tensor:
        """(1 + classes, positions): 1 for every position, then how far each is an animal of each class."""
        low, high = animals.bboxes[:, None, :2], animals.bboxes[:, None, 2:]
        offsets = (points - (low + high) / 2) / (high - low).clamp(min=2 * self.strides[0])
        weights = points.new_zeros(1 + self.num_classes, len(points))
        weights[0] = 1
        return weights.index_add(0, 1 + animals.labels, torch.exp(-((offsets / SPREAD) ** 2).sum(dim=2)))

    def _solve(self) -> None:
        means = self.sums / self.counts.clamp(min=1e-6)
        covariance = self.products / self.counts[0] - means[:1].T @ means[:1]
        identity = torch.eye(len(covariance), device=means.device)
        factor = torch.linalg.cholesky(covariance + identity * (self.shrinkage * covariance.diagonal().mean() + 1e-6))
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
        self.whiten.load_state_dict({"weight": whitening[..., None, None], "bias": -whitening @ means[0]})
        animals = ((means[1:] - means[0]) * (self.counts[1:] > 0)) @ whitening.T
        lengths = (animals**2).sum(dim=1, keepdim=True).clamp(min=1e-6)
        usual = (whitening @ covariance * whitening).sum()  # the mean squared length of all positions
        self.conv_cls.weight.copy_((animals * (usual + lengths) / lengths)[..., None, None])

    def forward_single(self, x: Tensor, *args: Any) -> tuple[Tensor, Tensor, Tensor]:
        whitened = self.whiten(x)
        likeness = self.conv_cls(whitened) / (whitened**2).sum(dim=1, keepdim=True).clamp(min=1e-6)
        around = avg_pool2d(likeness, 3, stride=1, padding=1, count_include_pad=False)
        logits = GROUND + (ANIMAL - GROUND) * torch.lerp(likeness, around, POOLED)
        ones = torch.ones_like(logits[:, :1], dtype=torch.float32)
        return logits, self.log_reach.exp() * ones.repeat(1, 4, 1, 1), SURE * ones

    def loss(self, x: tuple[Tensor], batch_data_samples: list) -> dict[str, Tensor]:
        self.learn(x[0], [sample.gt_instances for sample in batch_data_samples])
        return super().loss(x, batch_data_samples)
