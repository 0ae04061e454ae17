import gc

from bugs_buddy.core.garbage_collection import collection_paused


def test_a_pause_that_begins_as_another_ends_leaves_collection_on(monkeypatch):
    def as_the_other_ends():
        gc.enable()
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", as_the_other_ends)
        with collection_paused():
            pass
    is_on = gc.isenabled()
    gc.enable()
    assert is_on
