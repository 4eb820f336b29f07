from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.allocation.board import UNLISTED_BEATS, Board
from mendflow.model.allocation import Capacity, Released, Ticket


class Desk:
    """A board with the bookkeeping that a dispatcher would do around it."""

    def __init__(self, **executors):
        self.board = Board(term=1)
        self.sequence = 0
        for name, capacity in executors.items():
            self.hear(name, **capacity)

    def hear(self, name, now=0, slots=10, capabilities=(), **capacity):
        capacity = Capacity(slots=slots, capabilities=list(capabilities), **capacity)
        self.board.hear(name, capacity, now)

    def put(self, run, workflow="w", **fields):
        self.sequence += 1
        self.board.put(Ticket(run=run, workflow=workflow, **fields), self.sequence)

    def close(self, run, now=0):
        entry = self.board.entries[run]
        released = Released(run=run, executor=entry.holder.id, closed=True, sequence=entry.sequence)
        self.board.release(released, now)

    def orders(self, action="take", now=0):
        orders = self.board.plan(now)
        return {order.ticket.run: name for name, order in orders if order.action == action}


def test_a_run_goes_to_the_executor_that_has_its_tools():
    desk = Desk(plain={}, able={"capabilities": ["tool:pay"]})
    for run in "abc":
        desk.put(run, wants=["tool:pay"])
    assert set(desk.orders().values()) == {"able"}


def test_a_run_goes_near_by_if_it_can():
    desk = Desk(far={"location": "us"}, near={"location": "eu", "slots": 1})
    desk.put("first", location="eu")
    desk.put("second", location="eu")
    assert desk.orders() == {"first": "near", "second": "far"}


def test_a_run_goes_where_its_workflow_has_been_quickest():
    desk = Desk(slow={}, quick={})
    desk.put("a")
    desk.put("b")
    for run, executor in desk.orders().items():
        desk.close(run, now={"slow": 5, "quick": 1}[executor])
    desk.put("c")
    assert desk.orders() == {"c": "quick"}


def test_a_run_that_nobody_can_serve_waits_and_says_what_is_missing():
    desk = Desk(plain={})
    desk.put("stuck", parked=True, needs=[["label:gpu"]])
    desk.put("behind")
    assert desk.orders() == {"behind": "plain"}
    [waiting] = desk.board.summary().waiting
    assert (waiting.runs, waiting.missing) == (1, ["label:gpu"])

    desk.hear("gpu", capabilities=["label:gpu"])
    assert desk.orders() == {"stuck": "gpu"}


def test_higher_priority_goes_first_and_equals_in_order():
    desk = Desk(one={"slots": 1})
    for run, priority in [("late", 0), ("later", 0), ("first", 5)]:
        desk.put(run, priority=priority)
    started = []
    for _ in range(3):
        started += desk.orders()
        desk.close(started[-1])
    assert started == ["first", "late", "later"]


def test_a_flood_of_one_workflow_does_not_starve_another():
    desk = Desk(one={"slots": 4})
    for number in range(100):
        desk.put(f"flood{number}", "flood")
    desk.put("quiet0", "quiet")
    desk.put("quiet1", "quiet")
    assert desk.orders().keys() == {"flood0", "flood1", "quiet0", "quiet1"}


def test_a_cancel_needs_no_free_slot():
    desk = Desk(one={"slots": 1})
    desk.put("running")
    desk.put("queued")
    desk.orders()
    desk.put("queued", urgent=True)
    assert desk.orders() == {"queued": "one"}


def test_a_parked_run_holds_no_slot_until_its_time():
    desk = Desk(one={"slots": 1})
    desk.put("sleeper", parked=True, until=100)
    desk.put("other")
    assert desk.orders(now=1) == {"other": "one"}
    desk.close("other")
    assert desk.orders(now=99) == {}
    assert desk.orders(now=100) == {"sleeper": "one"}


def test_a_release_that_overtakes_its_ticket_does_not_wake_the_run():
    desk = Desk(one={})
    desk.put("run")
    desk.orders()
    desk.board.release(Released(run="run", executor="one", sequence=desk.sequence + 1), 0)
    assert desk.orders() == {}
    desk.put("run", parked=True)
    assert desk.orders() == {}
    assert desk.board.summary().parked == 1


def test_a_signal_for_a_held_run_has_its_holder_look_again():
    desk = Desk(one={})
    desk.put("run")
    desk.orders()
    desk.put("run")
    assert desk.orders("check") == {"run": "one"}


def test_an_order_that_was_lost_is_given_again():
    desk = Desk(one={})
    desk.put("run")
    desk.orders()
    for _ in range(UNLISTED_BEATS):
        assert desk.orders() == {}
        desk.hear("one")
    assert desk.orders() == {"run": "one"}


def test_a_new_board_leaves_runs_with_the_executors_that_hold_them():
    desk = Desk(idle={})
    desk.put("run")
    desk.hear("busy", runs=["run"])
    assert desk.orders() == {}
    desk.board.lose("busy")
    assert desk.orders() == {"run": "idle"}


@pytest.mark.parametrize(("runs", "deaths"), [(1, 3), (4, 3), (100, 6), (1000, 7)])
def test_a_run_that_kills_executors_is_singled_out_and_the_rest_go_free(runs, deaths):
    desk, poison, now = Desk(), f"r{runs // 2}", 0
    for number in range(runs):
        desk.put(f"r{number}")
    for death in range(deaths + 1):
        name, held = f"e{death}", []
        while poison not in held:
            now += 1
            desk.hear(name, now, slots=runs, runs=held)
            orders = [order for _, order in desk.board.plan(now)]
            convicted = [order.ticket.run for order in orders if order.convicted]
            if convicted:
                assert convicted == [poison]
                return
            held += [order.ticket.run for order in orders]
        desk.board.lose(name)
    pytest.fail("it was never convicted")


def test_runs_that_outlive_two_unrelated_kills_are_not_suspected():
    desk = Desk()
    runs = [f"r{number}" for number in range(8)]
    for run in runs:
        desk.put(run)
    for now, name in [(0, "first"), (100, "second"), (200, "third")]:
        desk.hear(name, now)
        assert len(desk.orders(now=now)) == len(runs)
        desk.hear(name, now + 50, runs=runs)
        desk.board.lose(name)


def test_runs_move_off_an_overloaded_executor_until_the_load_is_even():
    desk = Desk(busy={"slots": 4})
    for run in "abcd":
        desk.put(run)
    desk.orders()
    desk.hear("new", slots=4)
    desk.hear("busy", now=5, slots=4, runs=list("abcd"))
    assert len(desk.orders("release")) == 2
    desk.hear("busy", now=6, slots=4, runs=list("abcd"))
    assert desk.orders("release") == {}


HAPPENINGS = st.lists(
    st.tuples(st.sampled_from(["put", "put", "close", "join", "lose"]), st.integers(0, 50)),
    max_size=60,
)


@given(HAPPENINGS)
def test_limits_always_hold_and_no_slot_idles_beside_a_run_that_fits(happenings):
    desk = Desk()
    board = desk.board
    for number, (what, pick) in enumerate(happenings):
        held = [run for run, entry in board.entries.items() if entry.holder]
        if what == "put":
            needs = [["label:gpu"]] if pick % 3 == 0 else []
            workflow, concurrency = ("capped", 2) if pick % 2 else ("free", None)
            desk.put(f"r{number}", workflow, concurrency=concurrency, needs=needs)
        elif what == "join":
            desk.hear(f"e{number}", slots=1 + pick % 3, capabilities=["label:gpu"] * (pick % 2))
        elif what == "close" and held:
            desk.close(held[pick % len(held)])
        elif what == "lose" and board.executors:
            board.lose(list(board.executors)[pick % len(board.executors)])
        desk.orders()

        entries = board.entries.values()
        running = Counter(entry.ticket.workflow for entry in entries if entry.holder)
        assert running["capped"] <= 2
        assert sum(len(one.runs) for one in board.executors.values()) == running.total()
        for executor in board.executors.values():
            assert len(executor.runs) <= executor.capacity.slots
            for entry in entries:
                is_able = not entry.ticket.needs or bool(executor.capabilities)
                is_capped = entry.ticket.workflow == "capped" and running["capped"] == 2
                if entry.holder is executor:
                    assert is_able
                elif entry.holder is None and is_able and not is_capped and entry.losses < 2:
                    assert len(executor.runs) == executor.capacity.slots
