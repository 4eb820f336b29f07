"""An optimization's report card: on the dashboard, or as one file that needs nothing else."""

from importlib.resources import files

from mendflow.model.report_card import ReportCard
from mendflow_services.monitor.dashboard.drawing.diffs import lines_of
from mendflow_services.monitor.dashboard.drawing.evidence import front_of
from mendflow_services.monitor.dashboard.rendering import templates


def contents(card: ReportCard) -> dict[str, object]:
    found = card.optimization
    assert found is not None
    return {
        "card": card.model_dump(mode="json"),
        "front": front_of(found.candidates),
        "diff": lines_of(found.diff or ""),
    }


def standalone(card: ReportCard) -> str:
    style = (files(__package__) / "static" / "dashboard.css").read_text(encoding="utf-8")
    return templates().get_template("card_file.html").render(contents(card), style=style)
