from benchmarks.faults.world import World, entry, new_id, record, whole
from mendflow.model.base import Json

CHANNELS = {"email": 1, "sms": 2, "push": 3}

world = World(lambda rng: {"user": new_id(rng, "USR"), "hour": whole(rng, 0, 23, 7, 21)})


@world.tool()
def get_profile(user: str) -> Json:
    rng = record("USR", user)
    overrides = rng.choice([None, {"channel": "SMS"}, {"channel": "push"}, {"quiet_from": 18}])
    return {
        "org": new_id(rng, "ORG"),
        "utc_offset": rng.choice([0, 0, 1, -5]),
        "overrides": overrides,
    }


@world.http("GET admin.example/orgs/{org}")
def organisation(org: str) -> Json:
    return {"notices": {"channel": "email", "quiet_from": record("ORG", org).choice([21, 22])}}


@world.http("POST notify.example/messages")
def send(user: str, channel: str) -> Json:
    record("USR", user)
    return {"queue": entry(CHANNELS, channel)}
