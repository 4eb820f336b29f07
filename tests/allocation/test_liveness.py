from mendflow.allocation.liveness import Liveness
from mendflow.model.allocation import Heartbeat


class Observer:
    def __init__(self):
        self.now = 0.0
        self.liveness = Liveness("me", patience=2.5, now=lambda: self.now)
        self.hear("other")

    def hear(self, name, after=0.0, **fields):
        self.now += after
        heartbeat = Heartbeat(service="any", id=name, pid=1, host="here", every=0.5, **fields)
        return [one.id for one in self.liveness.hear(heartbeat)]


def test_a_silent_service_is_reported_once_when_patience_ends():
    observer = Observer()
    assert [observer.hear("me", after=0.5) for _ in range(6)] == [[], [], [], [], ["other"], []]


def test_an_observer_that_was_cut_off_blames_nobody():
    observer = Observer()
    assert observer.hear("me", after=60) == []
    assert [observer.hear("me", after=0.001) for _ in range(120)] == [[]] * 120


def test_a_service_that_says_goodbye_is_gone_at_once():
    assert Observer().hear("other", leaving=True) == ["other"]
