"""What the services keep in memory for each key does not outlive its use."""

import asyncio
import weakref

from mendflow_services.chores import Chores
from mendflow_services.locks import KeyedLocks
from mendflow_services.recent import Recent


async def test_a_keys_lock_excludes_others_and_is_gone_once_nobody_needs_it():
    locks = KeyedLocks()
    async with locks["a"]:
        assert locks["a"].locked()
        assert not locks["b"].locked()
        lock = weakref.ref(locks["a"])
    assert lock() is None


def test_the_key_that_was_set_longest_ago_makes_room():
    recent = Recent(2)
    for key in "abac":
        recent[key] = key
    assert list(recent) == ["a", "c"]


async def test_a_chore_that_a_timer_stirred_leaves_nothing_of_its_key():
    class Key(str):
        pass

    done = asyncio.Event()

    async def work(_):
        done.set()

    chores, key = Chores(work), Key("orders")
    chores.stir_in(0, key)
    key = weakref.ref(key)
    await done.wait()
    await asyncio.sleep(0.05)
    assert key() is None
