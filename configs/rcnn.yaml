# Each word beside its left and right context, then the max over positions.
model: rcnn
cell: lstm # or gru, rnn, peephole
hidden_size: 128 # of each context
latent_size: 256
