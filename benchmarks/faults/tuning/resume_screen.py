from benchmarks.faults.reading import Reading
from benchmarks.faults.world import World, new_id, record, whole
from mendflow.model.base import Json

SKILLS = ["Python", "SQL", "Go", "Terraform", "React"]
FILLER = "Led a project and delivered it on time. "

world = World(lambda rng: {"application": new_id(rng, "APP")})


@world.tool()
def get_application(application: str) -> Json:
    rng = record("APP", application)
    skills = ", ".join(rng.sample(SKILLS, rng.randint(2, 4)))
    resume = f"Engineer for {whole(rng, 0, 9, 3, 5)} years. Knows {skills}. "
    return {"job": new_id(rng, "JOB"), "resume": resume + FILLER * rng.choice([1, 3, 8, 15, 350])}


@world.http("GET jobs.example/openings/{job}")
def opening(job: str) -> Json:
    rng = record("JOB", job)
    names = [skill.lower() for skill in rng.sample(SKILLS, 5)]
    return {"min_years": rng.choice([3, 5]), "required": names[:3], "preferred": names[3:]}


@world.skill("years of experience", hard=True)
def read(prompt: Reading) -> Json:
    return {
        "years": prompt.find(r"for (\d+) years", int),
        "skills": prompt.find(r"Knows (.*?)\.", lambda found: found.split(", ")),
    }
