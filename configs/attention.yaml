# A self-attention encoder. With a small BERT-style encoder's embeddings and little data, it starts from that
# encoder's first layers; `pretrained_layers: false` gives small random layers instead.
model: attention
# num_hidden_layers: 2 # by default 2, or 4 pretrained ones for very little text
pooling: mean # or max, attention
