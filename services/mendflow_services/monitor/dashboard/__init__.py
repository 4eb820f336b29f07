"""The pages that the monitor serves to people."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles


def add_dashboard(app: FastAPI, deps: object) -> None:
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
