"""A deep averaging network (Iyyer et al. 2015): a whole family in one file."""

from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.encoder import Encoding, TextClfModel
from hf_textclf.models.pooling import MeanPooling


@strict
class TextBagConfig(TextClfConfig):
    model_type = "textclf_bag"

    bag_size: int = 64


class TextBagModel(TextClfModel):
    config_class = TextBagConfig

    def __init__(self, config: TextBagConfig) -> None:
        super().__init__(config)
        self.pooler = MeanPooling()
        self.hidden = nn.Linear(config.embedding_dim, config.bag_size)
        self.features = config.bag_size
        self.post_init()

    def encode(self, words: Tensor, lengths: Tensor) -> Encoding:
        return Encoding(self.hidden(self.pooler(words, lengths)).tanh(), [words])


class TextBagForSequenceClassification(TextClfForSequenceClassification):
    config_class = TextBagConfig
    encoder_class = TextBagModel
