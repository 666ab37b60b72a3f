from msgspec.structs import replace

from streamnb import Verdict
from streamnb.store.keys import Keys
from streamnb.store.state import ModelState
from streamnb.store.tally import Tally
from streamnb.values.settings import PRESETS


def test_verdicts_of_a_replaced_model_do_not_count_for_the_new_one():
    tally, old = Tally(Keys("default")), ModelState(PRESETS["text"])
    tally.add(old, [Verdict(None, "before", "sure", {})])
    tally.add(replace(old, generation=2), [Verdict(None, "after", "sure", {})])
    written = b"".join(tally.take())
    assert (b"before" in written, b"after" in written) == (False, True)
