# A bidirectional LSTM, with the max over positions.
model: lstm
cell: lstm # or gru, rnn, peephole
bidirectional: true
hidden_size: 128 # for each direction
num_hidden_layers: 1
pooling: max # or last, mean, attention
