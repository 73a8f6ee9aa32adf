"""The families by name. Importing this registers them with transformers' Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from .attention import TextAttentionForSequenceClassification
from .classification import TextClfForSequenceClassification
from .cnn import TextCNNForSequenceClassification
from .lstm import TextLSTMForSequenceClassification
from .rcnn import TextRCNNForSequenceClassification

FAMILIES: dict[str, type[TextClfForSequenceClassification]] = {}


def register(family: str, classifier: type[TextClfForSequenceClassification]) -> None:
    FAMILIES[family] = classifier
    config = classifier.config_class
    AutoConfig.register(config.model_type, config)
    AutoModel.register(config, classifier.encoder_class)
    AutoModelForSequenceClassification.register(config, classifier)
    # These make save_pretrained copy this folder's code beside the weights.
    config.register_for_auto_class()
    classifier.encoder_class.register_for_auto_class("AutoModel")
    classifier.register_for_auto_class("AutoModelForSequenceClassification")


def family_of(model: TextClfForSequenceClassification) -> str:
    return next(name for name, classifier in FAMILIES.items() if isinstance(model, classifier))


register("cnn", TextCNNForSequenceClassification)
register("lstm", TextLSTMForSequenceClassification)
register("rcnn", TextRCNNForSequenceClassification)
register("attention", TextAttentionForSequenceClassification)
