"""Record a real model's answers to the demo's messages, for `mendflow demo` to replay."""

import argparse
import json
import os
import urllib.request
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import mendflow
from mendflow.formats.workflow_file import dump_workflow, read_workflow
from mendflow_services.demo.stage import AFTER, BEFORE, RECORDINGS_FILE, WORKFLOW_FILE
from tests.support.mocks import CHAT_PATH, MockServer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.record_demo", description=__doc__)
    parser.add_argument("url", help="an OpenAI-compatible endpoint, such as http://127.0.0.1:8089")
    parser.add_argument("model", help="the name of the model that it serves")
    args = parser.parse_args()
    calls = []

    def relay(request):
        headers = {"Content-Type": "application/json"}
        forwarded = urllib.request.Request(args.url + CHAT_PATH, request.body, headers)
        with urllib.request.urlopen(forwarded) as response:
            reply = json.load(response)
        counts = ("prompt_tokens", "completion_tokens", "total_tokens")
        answer = reply["choices"][0]["message"]["content"]
        usage = {name: reply["usage"][name] for name in counts}
        calls.append({"messages": request.json["messages"], "answer": answer, "usage": usage})
        return reply

    # The workflow's own model step makes the requests, so that they are exactly the demo's.
    workflow = read_workflow(str(WORKFLOW_FILE))
    triage = {"steps": {"triage": workflow.steps["triage"]}, "outputs": {}, "checks": []}
    with MockServer() as server, TemporaryDirectory() as scratch:
        os.environ.update(server.on("POST", CHAT_PATH, relay).env)
        file = Path(scratch, "triage.yaml")
        file.write_text(dump_workflow(workflow.model_copy(update=triage)))
        for ticket in (*BEFORE, *AFTER):
            result = mendflow.run(file, {"order": ticket.order, "message": ticket.message})
            assert result.status == "succeeded", result.error
            print(ticket.message, json.loads(calls[-1]["answer"]))
    recordings = {"format": 1, "model": args.model, "recorded": str(date.today()), "calls": calls}
    Path(str(RECORDINGS_FILE)).write_text(json.dumps(recordings, indent=1) + "\n")


if __name__ == "__main__":
    main()
