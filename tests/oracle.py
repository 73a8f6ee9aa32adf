"""The formulas, written slowly for one unpadded text. It shares weights with the models, and no code."""

import torch
import torch.nn.functional as F
from torch import nn


def logits(model, ids):
    config, body = model.config, model.model
    table = body.embeddings.weight
    if config.embedding_mode == "multichannel":
        table = table + body.embeddings.static
    x = table[ids] * config.embedding_scale
    scores = model.head.linear(ENCODERS[config.model_type](body, config, x))
    return (scores + ngram_scores(model.head.ngrams, ids.tolist())) / 2 if config.ngram_buckets else scores


def ngram_scores(path, ids):
    bigrams = [a * 2_654_435_761 + b * 40_503 + 97 for a, b in zip([-1, *ids], ids, strict=False)]
    buckets = [value % len(path.weight) for value in ids + bigrams]
    weights = path.importance[buckets]
    return 8 * (weights / weights.norm()) @ path.weight[buckets]


def pool(pooler, kind, states):
    if kind == "attention":
        scores = torch.tanh(pooler.score[0](states)) @ pooler.score[2].weight[0]
        return scores.softmax(0) @ states
    return states.max(0).values if kind == "max" else states.mean(0)


def cnn(body, config, x):
    features = []
    for size, stack in zip(config.kernel_sizes, body.stacks, strict=True):
        states = x
        for layer in stack:
            wide = config.convolution == "wide"
            conv = nn.Conv1d(states.shape[1], config.num_filters, size, padding=size - 1 if wide else 0)
            weight = layer.projection.weight.view(size, config.num_filters, -1).permute(1, 2, 0)
            if not wide:
                states = F.pad(states, (0, 0, 0, max(0, size - len(states))))
            states = torch.func.functional_call(conv, {"weight": weight, "bias": layer.bias}, states.T).T
            if norm := layer.norm:
                states = (states - norm.running_mean) / (norm.running_var + 1e-5).sqrt() * norm.weight + norm.bias
            states = getattr(torch, config.hidden_act)(states)
        features.append(pool(None, config.pooling, states))
    return torch.cat(features)


def recur(layer, config, x):
    h = c = torch.zeros(config.hidden_size)
    states = []

    def peep(index, memory):
        if config.cell == "lstm":
            return 0
        return layer.peephole[index] @ memory if config.peephole_weights == "full" else layer.peephole[index] * memory

    for word in x:
        a, b = layer.input.weight @ word + layer.bias, layer.weight @ h
        if config.cell == "rnn":
            h = getattr(torch, config.rnn_activation)(a + b)
        elif config.cell == "gru":
            a, b = a.chunk(3), b.chunk(3)
            r, z = torch.sigmoid(a[0] + b[0]), torch.sigmoid(a[1] + b[1])
            h = (1 - z) * torch.tanh(a[2] + r * b[2]) + z * h
        else:
            i, f, g, o = (a + b).chunk(4)
            c = torch.sigmoid(f + peep(1, c)) * c + torch.sigmoid(i + peep(0, c)) * torch.tanh(g)
            h = torch.sigmoid(o + peep(2, c)) * torch.tanh(c)
        states.append(h)
    return torch.stack(states)


def lstm(body, config, x):
    for layer in body.layers:
        parts = [recur(layer[0], config, x)]
        last = [parts[0][-1]]
        if config.bidirectional:
            backward = recur(layer[1], config, x.flip(0))
            parts.append(backward.flip(0))
            last.append(backward[-1])
        x = torch.cat(parts, dim=1)
    return torch.cat(last) if config.pooling == "last" else pool(body.pooler, config.pooling, x)


def rcnn(body, config, x):
    def context(stack, words):
        if not len(words):
            return torch.zeros(config.hidden_size)
        for layer in stack:
            words = recur(layer, config, words)
        return words[-1]

    left_weight, right_weight = body.context.weight.chunk(2, dim=1)
    weight = torch.cat([left_weight, body.word.weight, right_weight], dim=1)
    rows = [
        torch.cat([context(body.left, x[:i]), x[i], context(body.right, x[i + 1 :].flip(0))]) for i in range(len(x))
    ]
    return torch.tanh(torch.stack(rows) @ weight.T + body.context.bias).max(0).values


def attention(body, config, x):
    if config.attention_form == "inner_product":
        for _ in range(config.num_hidden_layers):
            x = (x @ x.T).softmax(1) @ x
        return pool(body.pooler, config.pooling, x)
    if config.embedding_dim != config.hidden_size:
        x = x @ body.input.weight.T
    x = body.input_norm(x + body.positions.weight[[i % config.max_position_embeddings for i in range(len(x))]])
    for layer in body.layers:
        projected = (part.chunk(config.num_attention_heads, dim=1) for part in layer.query_key_value(x).chunk(3, dim=1))
        heads = [(q @ k.T / q.shape[1] ** 0.5).softmax(1) @ v for q, k, v in zip(*projected, strict=True)]
        x = layer.attention_norm(x + layer.attention_output(torch.cat(heads, dim=1)))
        x = layer.output_norm(x + layer.contract(F.gelu(layer.expand(x))))
    return pool(body.pooler, config.pooling, x)


ENCODERS = {"textclf_cnn": cnn, "textclf_lstm": lstm, "textclf_rcnn": rcnn, "textclf_attention": attention}
