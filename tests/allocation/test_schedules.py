from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from mendflow.model.schedules import firings, scheduled_task
from mendflow.model.workflow import Schedule

NEW_YORK = ZoneInfo("America/New_York")


def fired(cron, after, count=2):
    schedule = Schedule(cron=cron, timezone=NEW_YORK.key)
    moments = islice(firings(schedule, datetime.fromisoformat(after).timestamp()), count)
    return [datetime.fromtimestamp(one, NEW_YORK).isoformat(timespec="minutes") for one in moments]


def test_a_time_that_the_clocks_skip_fires_just_after_the_gap():
    assert fired("30 2 * * *", "2027-03-14T00:00-05:00") == [
        "2027-03-14T03:00-04:00",
        "2027-03-15T02:30-04:00",
    ]


def test_a_time_that_the_clocks_repeat_fires_on_its_first_pass_only():
    assert fired("30 1 * * *", "2027-11-07T00:00-04:00") == [
        "2027-11-07T01:30-04:00",
        "2027-11-08T01:30-05:00",
    ]


def test_a_planner_that_starts_in_the_repeated_hour_does_not_fire_it_again():
    assert fired("30 1 * * *", "2027-11-07T01:10-05:00", 1) == ["2027-11-08T01:30-05:00"]


def test_a_firing_has_one_id_and_no_other_firing_has_it():
    hourly, other = Schedule(cron="0 * * * *"), Schedule(cron="0 * * * *", inputs={"a": 1})
    firing = [(hourly, 0), (hourly, 0), (hourly, 3600), (other, 0)]
    ids = [scheduled_task("w", *one).id for one in firing]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3
