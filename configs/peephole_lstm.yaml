# The textbook peephole LSTM: one direction, the gates see the cell, and the last state is classified.
model: lstm
cell: peephole
peephole_weights: diagonal # or full
bidirectional: false
pooling: last
ngrams: false
