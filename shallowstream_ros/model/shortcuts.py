"""Two ways to run less of the vision tower: reuse unchanged patches, and merge alike ones."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from shallowstream_ros.model.compute import Compute

_BATCH = 32  # patches run in multiples of this, so that few kernel shapes are compiled
_GAINS = (0.7, 1.4)  # a greater change in brightness is shown to the model as it is
_MOST_SHIFT = 30.0  # grey levels


@dataclass(frozen=True)
class Shortcuts:
    """How far the tower may stray from an exact pass."""

    patch_change: float
    """The root-mean-square change in a patch's pixels, in grey levels, past which it is run again."""
    most_changed: float
    """The share of changed patches past which the whole frame is run."""
    oldest: int
    """No patch's result is reused for more keyframes than this, which bounds drift."""
    merged_share: float
    """The share of patches that are merged into others when the whole frame is run."""


PRESETS = {
    "default": Shortcuts(patch_change=6.0, most_changed=0.6, oldest=12, merged_share=0.0),
    "fast": Shortcuts(patch_change=10.0, most_changed=0.5, oldest=24, merged_share=0.5),
}


class PatchCache:
    """One camera's last pass: each patch's pixels, output, and keys and values at every layer."""

    def __init__(self, layers: int, heads: int, like: Tensor, compute: Compute) -> None:
        count, width = like.shape
        self.keys_values = torch.empty(layers, 2, 1, heads, count, width // heads, dtype=compute.dtype)
        self.output = torch.empty(count, width)
        self._pixels: Tensor | None = None
        self._ages = torch.zeros(count)

    def steady(self, patches: Tensor, shortcuts: Shortcuts) -> Tensor:
        """Undo a change of exposure since the cached pass, where that saves work. Hues are left alone."""
        if self._pixels is None:
            return patches
        steadied = _exposed_like(patches, self._pixels)
        before, after = (int((self._change(p) > shortcuts.patch_change).sum()) for p in (patches, steadied))
        return steadied if after <= min(before - _BATCH, shortcuts.most_changed * len(patches)) else patches

    def choose(self, patches: Tensor, shortcuts: Shortcuts) -> Tensor:
        """Return the indices of the patches to run, and count those as up to date."""
        count = len(patches)
        chosen = torch.arange(count)
        if self._pixels is None:
            self._pixels = patches.clone()
            return chosen
        change = self._change(patches)
        changed = change > shortcuts.patch_change
        self._ages += 1
        if changed.float().mean() <= shortcuts.most_changed:
            # The oldest patches take turns; among equals, those that changed most go first.
            needed = int(changed.sum()) + -(-int((~changed).sum()) // shortcuts.oldest)
            needed = max(needed, int((changed | (self._ages > shortcuts.oldest)).sum()))
            urgency = torch.where(changed, torch.inf, self._ages + change / (2 * shortcuts.patch_change))
            chosen = urgency.topk(min(count, -(-needed // _BATCH) * _BATCH)).indices.sort().values
        self._pixels[chosen] = patches[chosen]
        self._ages[chosen] = 0
        return chosen

    def _change(self, patches: Tensor) -> Tensor:
        """Compare each patch with the pixels that it was last run on, so that slow changes add up."""
        assert self._pixels is not None
        return (patches.float() - self._pixels).square_().mean(1).sqrt()


def _exposed_like(patches: Tensor, reference: Tensor) -> Tensor:
    """Give uint8 patches the gain and black level that fit `reference`, discounting those that moved."""
    x, y = patches.float().mean(1), reference.float().mean(1)
    weights = torch.full_like(x, 1 / len(x))
    for _ in range(4):
        centred = x - weights @ x
        # The added 1 keeps the gain near 1 where the view is too flat to tell a gain from a shift.
        gain = (((weights * centred) @ y + 1) / (weights @ centred.square() + 1)).clamp(*_GAINS)
        shift = (weights @ (y - gain * x)).clamp(-_MOST_SHIFT, _MOST_SHIFT)
        weights = functional.normalize(1 / (4 + (gain * x + shift - y).square()), p=1, dim=0)
    return (patches * gain).add_(shift).clamp_(0, 255).round_().to(torch.uint8)


class Merge:
    """Groups a frame's most alike patches, so that later layers run once for each group."""

    def __init__(self, x: Tensor, side: int, share: float) -> None:
        """Merge `share` of [patches, width] into the nearest of the anchors, one in each 2x2 block."""
        index = torch.arange(len(x))
        is_anchor = (index // side % 2 == 0) & (index % side % 2 == 0)
        anchors, others = index[is_anchor], index[~is_anchor]
        unit = functional.normalize(x, dim=-1)
        likeness, nearest = (unit[others] @ unit[anchors].T).max(1)
        merged = likeness.topk(min(len(others), int(share * len(x)))).indices
        index[others[merged]] = anchors[nearest[merged]]
        _, self._groups, self._sizes = index.unique(return_inverse=True, return_counts=True)
        self.log_sizes: Tensor = self._sizes.log()
        """Added to attention scores, so that a group draws the attention of all its patches."""

    def join(self, x: Tensor) -> Tensor:
        """Average [1, patches, width] to [1, groups, width]."""
        sums = x.new_zeros(1, len(self._sizes), x.shape[-1]).index_add_(1, self._groups, x)
        return sums.div_(self._sizes[:, None])

    def spread(self, x: Tensor) -> Tensor:
        """Copy [..., groups, width] back to [..., patches, width]."""
        return x.index_select(-2, self._groups)
