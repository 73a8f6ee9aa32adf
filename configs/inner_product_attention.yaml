# The plainest attention: each word becomes a mix of the words, weighted by the softmax of their inner products.
model: attention
attention_form: inner_product
num_hidden_layers: 1
learning_rate: 1e-2 # the classifier is the only layer
ngrams: false
