from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json
from tests.support.platforms import coze

document = coze.file(
    {
        "start": coze.start(station="string"),
        "forecast": coze.plugin(
            "forecast", {"low": "integer", "place": "string"}, station="start.station:string"
        ),
        "cold": coze.when("forecast.low:integer", 15, 3),
        "warn": coze.text(
            "Frost near {{place}}: {{low}} degrees.",
            place="forecast.place:string",
            low="forecast.low:integer",
        ),
        "calm": coze.text("No frost near {{place}}.", place="forecast.place:string"),
        "either": coze.merge("warn.output:string", "calm.output:string"),
        "end": coze.end(message="either.value:string"),
    },
    [
        "start>forecast",
        "forecast>cold",
        "cold:true>warn",
        "cold:false>calm",
        "warn>either",
        "calm>either",
        "either>end",
    ],
)
world = World(lambda rng: {"station": new_id(rng, "STA")})


@world.tool()
def forecast(station: str) -> Json:
    rng = record("STA", station)
    return {"low": whole(rng, -6, 12, 3), "place": rng.choice(["Malmö", "Leeds", "Kraków"])}
