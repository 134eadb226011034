"""From a reading to edits, with readings written out in the phrasings' markup."""

import pytest

from hf_instructts.core.timeline import Timeline
from hf_instructts.data.phrasings import parse_markup
from hf_instructts.edits.edit import Amount
from hf_instructts.models.component_editor.planning import make_plan


def plan(markup, channels=("",)):
    return make_plan(*parse_markup(markup), Timeline(200), channels, min_confidence=0.5)


@pytest.mark.parametrize(
    ("markup", "amount"),
    [
        ("<level.down> lower it {a:by 10}%", Amount("share", 0.1)),
        ("<level.up> raise it {a:by 1}.5", Amount("units", 1.5)),
        ("<shift.add> add a step of -{a:3}", Amount("units", -3)),
        ("<dip.add> add a dip {a:20} units {a:deep}", Amount("units", 20)),
        ("<level.down> our scale reads {a:2.5} too high", Amount("units", 2.5)),
        ("<level.down> scale it by {a:0.4}", Amount("times", 0.4)),
        ("<season.more> the cycle is {a:half} what it should be", Amount("times", 2)),
    ],
)
def test_an_amount_is_read_whole_and_in_its_context(markup, amount):
    assert plan(markup)[0].amount == amount


def test_a_negative_size_points_down():
    assert [plan(f"<spike.add> a spike {{a:of {size}}}")[0].is_downward for size in (5, -5)] == [False, True]


def test_a_number_that_nothing_accounts_for_is_refused():
    with pytest.raises(ValueError, match='"17" is for'):
        plan("<noise.remove> remove the noise 17")
    with pytest.raises(ValueError, match='"at 100" does not apply'):
        plan("<level.keep> keep the mean {a:at 100}")


def test_a_shared_place_ends_with_its_sentence():
    edits = plan("<trend.remove> {w*:After step 50}, detrend <noise.add> and add noise. <dip.add> Add a dip.")
    assert [edit.place and edit.place.runs for edit in edits] == [[(50, 200)], [(50, 200)], None]


def test_a_complaint_and_its_remedy_are_one_edit():
    (edit,) = plan("<trend.more> it is too flat, <trend.more> make it {a:20%} steeper")
    assert edit.amount == Amount("share", 0.2)


def test_a_named_channel_holds_until_another_is_named():
    markup = "<trend.remove> detrend pm2.5 <noise.add> and add noise, <dip.add> then add a dip to wind speed"
    assert [edit.channels for edit in plan(markup, ["a", "pm2.5", "wind_speed"])] == [(1,), (1,), (2,)]
