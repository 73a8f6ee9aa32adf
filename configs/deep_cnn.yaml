# Three stacked convolutions with batch normalisation, so that each feature sees seven tokens.
model: cnn
kernel_sizes: [3]
num_filters: 192
num_hidden_layers: 3
batch_norm: true
learning_rate: 2e-3
ngrams: false
