# TextCNN, the default. Use any of these files as: hf-textclf train DATA --config configs/cnn.yaml --output DIR
model: cnn
kernel_sizes: [1, 2, 3] # window sizes, in tokens
num_filters: 128 # for each window size
pooling: max # or mean
hidden_act: relu # or tanh, sigmoid
