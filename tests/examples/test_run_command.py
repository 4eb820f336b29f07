import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

RUN = [sys.executable, "-m", "mendflow_services", "run", "w.yaml", "--json"]
ASK = "steps: {ok: {kind: approval, ask: Go%s}}\noutputs: {ok: '${{ steps.ok.approved }}'}"
TOOLS = """
import os, sys, mendflow
print("loading")

@mendflow.tool
def noisy(n: int):
    print("from Python")
    os.system("echo from a child")

@mendflow.tool
def slow(n: int):
    print("begun", n, file=sys.stderr, flush=True)
    sys.stdin.readline()
    print("ended", n, file=sys.stderr, flush=True)
"""


def write(text, cases=()):
    Path("w.yaml").write_text(f"mendflow: 1\nname: w\ninputs: {{n: {{default: 1}}}}\n{text}")
    Path("cases.jsonl").write_text("\n".join(json.dumps({"inputs": one}) for one in cases))
    Path("tools.py").write_text(TOOLS)


def test_results_come_in_the_cases_order_and_a_failure_gives_status_1(cli):
    write(
        "steps: {a: {kind: wait, seconds: '${{ inputs.n / 50 }}'}}\n"
        "outputs: {n: '${{ 6 // inputs.n }}'}",
        [{"n": 3}, {"n": 0}, {"n": 1}],
    )
    status, results, _ = cli("run", "w.yaml", "--cases", "cases.jsonl", "--jobs", 3)
    assert (status, [one["outputs"] for one in results]) == (1, [{"n": 2}, None, {"n": 6}])
    assert len({one["id"] for one in results}) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--input", "{"], "not valid JSON"),
        (["--input", '{"m": 1}'], "'m' is not declared"),
        (["--cases", "cases.jsonl"], "cases.jsonl:2"),
        (["--approve", "okk"], "did you mean 'ok'"),
        (["--approve", "ok", "--reject", "ok"], "choose one"),
        (["--record", "w.yaml"], "give a folder"),
        (["--jobs", "0"], "--jobs"),
    ],
)
def test_bad_input_is_found_before_anything_runs(cli, arguments, cause):
    write(ASK % "", [{}, {"m": 1}])
    status, results, error = cli("run", "w.yaml", *arguments)
    assert (status, results) == (2, [])
    assert cause in error


@pytest.mark.parametrize(
    ("flags", "expires", "outputs"),
    [
        (["--approve", "ok"], "", {"ok": True}),
        (["--reject", "ok"], "", {"ok": False}),
        ([], ", expires: 0.01", {"ok": False}),
        ([], "", None),
    ],
)
def test_an_approval_is_decided_by_a_flag_or_by_its_expiry(cli, flags, expires, outputs):
    write(ASK % expires)
    assert cli("run", "w.yaml", *flags)[1][0]["outputs"] == outputs


def test_an_event_is_given_by_a_flag(cli):
    write("steps: {a: {kind: wait, event: paid}}\noutputs: {a: '${{ steps.a }}'}")
    assert cli("run", "w.yaml", "--event", 'paid={"n": 1}')[1][0]["outputs"] == {"a": {"n": 1}}


@pytest.mark.usefixtures("cli")
def test_a_terminal_is_asked():
    write(ASK % "")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    done = subprocess.run(RUN, stdin=terminal, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    assert json.loads(done.stdout)["outputs"] == {"ok": True}


@pytest.mark.usefixtures("cli")
def test_only_json_reaches_standard_output():
    write("steps: {a: {kind: tool, use: noisy, with: {n: 1}}}")
    done = subprocess.run([*RUN, "--tools", "tools.py"], capture_output=True, text=True)
    assert json.loads(done.stdout)["status"] == "succeeded"
    assert "from a child" in done.stderr


@pytest.mark.usefixtures("cli")
def test_ctrl_c_awaits_the_effect_in_flight_and_starts_no_other_case():
    write("steps: {a: {kind: tool, use: slow, with: {n: '${{ inputs.n }}'}}}", [{"n": 1}, {"n": 2}])
    with subprocess.Popen(
        [*RUN, "--tools", "tools.py", "--cases", "cases.jsonl"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        next(line for line in process.stderr if line.startswith("begun"))
        process.send_signal(signal.SIGINT)
        next(line for line in process.stderr if line.startswith("Stopping"))
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == ("ended 1\n", 130)
