import gc
import weakref
from ctypes import c_int

from hf_textclf.serving.slot import Slot
from hf_textclf.serving.starting import load
from hf_textclf.storage.loading import open_model


def test_slots_change_together_and_forget_a_reload_that_was_given_up():
    generation = c_int()
    first, second = Slot("old", generation), Slot("old", generation)
    first.stage("given up")
    first.settle(first.current())
    generation.value += 1
    assert first.current() == "old"
    first.stage("new"), second.stage("new")
    assert first.current() == second.current() == "old"
    generation.value += 1
    assert first.current() == second.current() == "new"


def test_a_replaced_model_is_freed_without_the_garbage_collector(trained):
    """The server freezes the collector, so a cycle would keep its first model for ever."""
    slot = Slot(load(open_model(trained()), "old"))
    slot.current().score(["crisp cider"])[0].all_scores()
    predictor = slot.current().predictor
    parts = [weakref.ref(each) for each in (predictor.engine, predictor.source.saved)]
    del predictor
    gc.disable()
    try:
        slot.settle(None)
        assert [part() for part in parts] == [None, None]
    finally:
        gc.enable()
