"""What each NATS user may do. `make schemas` writes it out as infra/nats/users.conf."""

import json
import re
import sys
from pathlib import Path

from mendflow.adapters.bus import channels, layout
from mendflow.adapters.bus.access import inbox_of
from mendflow.model import limits
from mendflow.model.base import Json

_STREAMS = "$JS.API.STREAM"


def _buckets(*names: str) -> list[str]:
    ways = ("$KV.mendflow_{}.>", f"{_STREAMS}.PURGE.KV_mendflow_{{}}")
    return [way.format(name) for name in names for way in ways]


def _stores(*names: str) -> list[str]:
    return [one for name in names for one in (f"$O.{name}.>", f"{_STREAMS}.PURGE.OBJ_{name}")]


def _own(*subjects: str) -> list[str]:
    return [f"mendflow.{subject}" for subject in subjects]


# Any service may make the streams that are missing, and read all of them.
_READING = [
    "$JS.API.INFO",
    *(f"{_STREAMS}.{action}" for action in ("LIST", "NAMES", "INFO.*", "MSG.GET.*")),
    "$JS.API.CONSUMER.>",
    "$JS.ACK.>",
    "$JS.FC.>",
    *_stores(layout.PASSING_BLOBS),
]
_SERVING = [
    *_READING,
    f"{_STREAMS}.CREATE.*",
    "_INBOX.>",
    # Answers to another account.
    "_R_.>",
    *_stores(layout.BLOBS),
    *_own("notices.>"),
]
_TRIALS = _own("planner.board", "executors.*.trials")
_ASKING = _own(
    "tasks.submit", "tasks.control", "planner.>", "monitor.>", "diagnoser.>", "optimizer.>"
)
_DELETING = [f"{_STREAMS}.PURGE.*", f"{_STREAMS}.MSG.DELETE.*"]

SERVICES = {
    "planner": [
        *_own("tasks.>", "runs.>", "tickets.>", "results.>", "goals.>", "facts.>", "executors.>"),
        *_own("planner.>"),
        *_buckets("versions", "releases", "agents", "plans", "goal_states", "waiting_goals"),
        *_buckets("incidents", "ledger", "leases"),
        *_DELETING,
        f"{_STREAMS}.UPDATE.{layout.TASKS.name}",
    ],
    "executor": [
        *_own("runs.>", "tickets.>", "results.>", "tokens.>", "facts.>", "allocation.released"),
        *_buckets("turns"),
        f"{_STREAMS}.PURGE.{layout.TICKETS.name}",
        f"{_STREAMS}.MSG.DELETE.{layout.TICKETS.name}",
    ],
    "monitor": [*_ASKING, *_own("spans.>", "allocation.lost"), *_buckets("monitor")],
    "diagnoser": [
        *_TRIALS,
        *_own("planner.deploy", "facts.>"),
        *_buckets("incidents", "dossiers", "filed", "ledger", "profiles", "muted", "experience"),
        *_buckets("cursors", "leases"),
    ],
    "repairer": [
        *_TRIALS,
        *_own("planner.>", "facts.>"),
        *_buckets("incidents", "dossiers", "ledger", "experience", "leases"),
    ],
    "optimizer": [
        *_TRIALS,
        *_own("planner.propose", "planner.promote", "monitor.sql"),
        *_buckets("experiments", "experiment_samples", "report_cards", "leases"),
        *_stores(layout.CHECKPOINTS),
    ],
}
_OPERATOR = [
    *_READING,
    *_ASKING,
    *_own("*.replay"),
    *_stores(layout.BLOBS, layout.COLLECTIONS),
    *(f"{_STREAMS}.{action}.*" for action in ("SNAPSHOT", "RESTORE", "CREATE", "DELETE")),
    f"{_STREAMS}.MSG.DELETE.{layout.REJECTED.name}",
    "$JS.SNAPSHOT.>",
]
# JetStream would answer these for the clients' own account too, so they travel under other names.
_RENAMED = {
    f"{_STREAMS}.{action}.{layout.RESULTS.name}": f"results.{action.lower()}"
    for action in ("INFO", "MSG.GET")
}
_CLIENT_ASKS = [channels.SUBMIT.subject, channels.RUNS_OF.subject, *_RENAMED]
_CLIENT_HEARS = _own("results.>", "tokens.>", "tasks.rejected")

_HEAD = """\
# Written by `make schemas` from permissions.py.
# Clients have an account of their own. Inside one account, a client could name a run's log as the
# subject for a reply, and have the server write to it.
"""


def users_conf() -> str:
    users = [
        _user(name, [*_SERVING, *own, *_own(f"heartbeats.{name}", f"dead.{name}")])
        for name, own in SERVICES.items()
    ]
    shared = [("service", one) for one in _CLIENT_ASKS] + [("stream", one) for one in _CLIENT_HEARS]
    accounts = {
        "MENDFLOW": {
            "jetstream": {"max_file": "$STORE_LIMIT", "max_mem": 64 * limits.MIB},
            "users": [*users, _user("operator", _OPERATOR)],
            "exports": [{kind: subject} for kind, subject in shared],
        },
        "CLIENTS": {
            "users": [_user("client", [*_CLIENT_ASKS, *_RENAMED.values()])],
            "mappings": _RENAMED,
            "imports": [
                {kind: {"account": "MENDFLOW", "subject": one}}
                | ({"to": _RENAMED[one]} if one in _RENAMED else {})
                for kind, one in shared
            ],
        },
    }
    # NATS reads a variable from the environment only where it stands without quotes.
    text = re.sub(r'"(\$[A-Z_]+)"', r"\1", json.dumps(accounts, indent=2))
    return f"{_HEAD}accounts: {text}\n"


def _user(name: str, publishes: list[str]) -> dict[str, Json]:
    hears = ["mendflow.>", f"{inbox_of(name)}.>"]
    permissions = {"publish": sorted(set(publishes)), "subscribe": hears}
    return {"user": name, "password": f"${name.upper()}_PASSWORD", "permissions": permissions}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(users_conf(), encoding="utf-8")
