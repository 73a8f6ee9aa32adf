# RCNN as in Lai et al. 2015: plain recurrences give the contexts.
model: rcnn
cell: rnn
hidden_size: 50
latent_size: 100
ngrams: false
