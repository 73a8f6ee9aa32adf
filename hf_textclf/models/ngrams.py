import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .tokens import Layout

# Part of the saved format: other values would scramble every saved table.
HASH_PREVIOUS, HASH_CURRENT, HASH_OFFSET = 2_654_435_761, 40_503, 97
# Lets the table reach useful scores at the learning rate that suits the rest of the model.
GAIN = 8.0


class NgramScores(nn.EmbeddingBag):
    """A linear model over hashed unigrams and bigrams, each weighted by its importance and scaled to unit length.

    It is an EmbeddingBag because only there does DistributedDataParallel expect a sparse gradient.
    """

    importance: Tensor

    def __init__(self, buckets: int, labels: int) -> None:
        super().__init__(buckets, labels, mode="sum", _weight=torch.empty(buckets, labels))
        self.register_buffer("importance", torch.empty(buckets))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.ones_(self.importance)

    def buckets(self, ids: Tensor) -> Tensor:
        """[texts, 2 × width]: each token's bucket, then that of the bigram that ends at each token."""
        previous = F.pad(ids[:, :-1], (1, 0), value=-1)  # the first token pairs with the start of the text
        bigrams = torch.add(previous * HASH_PREVIOUS + HASH_OFFSET, ids, alpha=HASH_CURRENT)
        return torch.cat([ids, bigrams], dim=1) & (self.weight.shape[0] - 1)

    def features(self, ids: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """The buckets, and the weight of each."""
        buckets = self.buckets(ids)
        weights = self.importance.index_select(0, buckets.flatten()).view(buckets.shape)
        if layout.padded:
            weights = weights * layout.mask.repeat(1, 2)
        return buckets, weights * (GAIN / torch.linalg.vector_norm(weights, dim=1, keepdim=True).clamp(min=1e-4))

    def forward(self, ids: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        buckets, weights = self.features(ids, layout)
        if torch.compiler.is_exporting():  # embedding_bag would become a slow ONNX loop
            return (F.embedding(buckets, self.weight) * weights[:, :, None]).sum(1)
        table = self.weight if torch.is_grad_enabled() else self.weight.detach()  # skips work kept for the gradient
        return F.embedding_bag(buckets, table, per_sample_weights=weights, mode="sum", sparse=self.sparse)
