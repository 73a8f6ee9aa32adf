"""Embeddings, and optionally first layers, from a pretrained encoder on the Hub or in a folder."""

from functools import lru_cache
from itertools import accumulate, chain, islice

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer

from hf_textclf.embeddings.initial import Embeddings, Request
from hf_textclf.embeddings.layers import first_layers, is_bert
from hf_textclf.embeddings.pieces import main_pieces, vocabulary
from hf_textclf.embeddings.pretrained import Encoder, load_encoder
from hf_textclf.fast.products import linear
from hf_textclf.text.vocabulary import wrap

ENCODER_VOCABULARY_SIZE = 30_000
# Wider layers are too slow to be a default on a CPU.
WIDEST_DEFAULT_LAYERS = 384
_NEIGHBOURS, _NEIGHBOURS_AMONG = 8, 12_000
_TOKENS_AT_ONCE = 512


def encoder_embeddings(source: str, request: Request) -> Embeddings:
    """A narrow BERT-style encoder also gives layers: the first of `request.depths` that it has. They fix the width."""
    encoder = load_encoder(source)
    table, theirs = encoder.table, encoder.tokenizer
    if encoder.pieces:
        tokenizer, parts = vocabulary(encoder, request.sample, request.max_vocabulary or ENCODER_VOCABULARY_SIZE)
    else:
        backend = Tokenizer.from_str(encoder.backend.to_str())
        tokenizer = wrap(backend, theirs.pad_token or theirs.eos_token or theirs.unk_token, theirs.unk_token)
        parts = [[index] for index in range(len(tokenizer))]
    layers = next((depth for depth in request.depths if is_bert(encoder.model, depth)), min(request.depths, default=0))
    fits = is_bert(encoder.model, layers) and table.shape[1] <= WIDEST_DEFAULT_LAYERS
    if layers and (request.layers_required or fits):
        fields, weights = first_layers(encoder.model, layers, source)
        return Embeddings(tokenizer, token_vectors(table, parts), encoder.name, fields, weights)
    ids = torch.tensor(list(chain(*parts)))
    centre = table[ids].mean(0)
    rows = table[ids] - centre
    if request.few_rows and (common := tuple(islice(main_pieces(encoder, request.sample).values(), _NEIGHBOURS_AMONG))):
        # With its neighbours mixed in, what is learnt of one word carries over further to words like it.
        rows += F.embedding_bag(_neighbours(encoder, common).of(ids), table) - centre
    # At one length, no word outshouts the others from the start.
    vectors = F.normalize(principal_components(_mean_by_token(rows, parts), request.width))
    return Embeddings(tokenizer, vectors, encoder.name, parts=parts)


def token_vectors(table: torch.Tensor, parts: list[list[int]]) -> torch.Tensor:
    """Input vectors for the encoder's layers. A token of several parts gets their mean direction and mean length."""
    rows = table[list(chain(*parts))]
    centre = rows.mean(0)
    lengths = _mean_by_token((rows - centre).norm(dim=1, keepdim=True), parts)
    return centre + F.normalize(_mean_by_token(rows - centre, parts)) * lengths


def _mean_by_token(rows: torch.Tensor, parts: list[list[int]]) -> torch.Tensor:
    starts = torch.tensor([0, *accumulate(map(len, parts[:-1]))])
    return F.embedding_bag(torch.arange(len(rows)), rows, starts)


def principal_components(vectors: torch.Tensor, width: int) -> torch.Tensor:
    centred = vectors - vectors.mean(0)
    if width >= vectors.shape[1]:
        return centred
    _, axes = torch.linalg.eigh((centred.T @ centred).double())
    return centred @ axes.flip(1)[:, :width].float()


class Neighbours:
    """Each token's nearest others among some common ones. They are found once, for all the fits of a run."""

    def __init__(self, encoder: Encoder, among: tuple[int, ...]) -> None:
        self.table, self.among = encoder.table, torch.tensor(among)
        self.places = torch.full((len(self.table),), -1).index_copy(0, self.among, torch.arange(len(among)))
        self.known = torch.full((len(self.table), min(_NEIGHBOURS, len(among))), -1)

    def of(self, ids: torch.Tensor) -> torch.Tensor:
        centre = self.table[self.among].mean(0)
        candidates = F.normalize(self.table[self.among] - centre)
        for batch in ids[self.known[ids, 0] < 0].unique().split(_TOKENS_AT_ONCE):
            likeness = linear(self.table[batch] - centre, candidates)
            own = self.places[batch]
            likeness[own >= 0, own[own >= 0]] = -1e9
            self.known[batch] = self.among[likeness.topk(self.known.shape[1]).indices]
        return self.known[ids]


_neighbours = lru_cache(1)(Neighbours)
