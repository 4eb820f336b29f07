"""The pages that the monitor serves to people."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from mendflow_services.monitor.dashboard import actions
from mendflow_services.monitor.dashboard.pages import (
    agents,
    executors,
    experiments,
    incidents,
    overview,
    run,
    runs,
    sql,
    traces,
    workflows,
)

__all__ = ["PAGES", "add_dashboard"]

PAGES = (
    "/",
    "/?within=30d",
    "/approvals",
    "/runs",
    "/runs?status=failed&workflow={workflow}",
    "/runs?q=nowhere",
    "/runs/{run}",
    "/incidents",
    "/incidents/{incident}",
    "/workflows",
    "/workflows/{workflow}",
    "/workflows/{workflow}/specifications",
    "/workflows/{workflow}/report",
    "/agents",
    "/experiments",
    "/traces",
    "/traces?status=failed",
    "/traces/{trace}",
    "/executors",
    "/sql",
)
"""Every page, for tests and benchmarks to fill in and visit."""


def add_dashboard(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    pages = (overview, runs, run, incidents, workflows, agents, experiments, traces, executors, sql)
    for module in (*pages, actions):
        app.include_router(module.router, include_in_schema=False)
