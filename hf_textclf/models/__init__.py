from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from .attention import TextAttentionForSequenceClassification
from .classification import TextClfForSequenceClassification
from .cnn import TextCNNForSequenceClassification
from .lstm import TextLSTMForSequenceClassification
from .rcnn import TextRCNNForSequenceClassification

FAMILIES: dict[str, type[TextClfForSequenceClassification]] = {
    "cnn": TextCNNForSequenceClassification,
    "lstm": TextLSTMForSequenceClassification,
    "rcnn": TextRCNNForSequenceClassification,
    "attention": TextAttentionForSequenceClassification,
}


def family_of(model: TextClfForSequenceClassification) -> str:
    return next(name for name, classifier in FAMILIES.items() if isinstance(model, classifier))


def _register(classifier: type[TextClfForSequenceClassification]) -> None:
    config = classifier.config_class
    AutoConfig.register(config.model_type, config)
    AutoModel.register(config, classifier.encoder_class)
    AutoModelForSequenceClassification.register(config, classifier)
    # These make save_pretrained copy this folder's code beside the weights.
    config.register_for_auto_class()
    classifier.encoder_class.register_for_auto_class("AutoModel")
    classifier.register_for_auto_class("AutoModelForSequenceClassification")


for _classifier in FAMILIES.values():
    _register(_classifier)
