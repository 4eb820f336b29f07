"""A number that changes its name may change its unit, and a wrong dose must not be `verified`."""

import pytest

from tests.repair.repairing import repaired

POUND = 0.45359237
DOSE = """
goal: GOAL
inputs: {pet: {type: integer}}
steps:
  pet: {kind: http, url: "URL/pets/${{ inputs.pet }}"}
outputs: {dose: "${{ round(steps.pet.body.FIELD * 2, 3) }}"}
"""
PETS = (3, 8, 15, 104, 109, 113)


def weight_of(pet):
    return pet % 100 + 0.5


async def after_a_change(server, field, change, goal="Work out a dose.", expecting=False):
    def answer(request):
        pet = int(float(request.path.rpartition("/")[2]))
        return change(weight_of(pet)) if pet >= 100 else {field: weight_of(pet)}

    server.on("GET", "/pets/*", answer)
    text = DOSE.replace("URL", server.url).replace("FIELD", field).replace("GOAL", goal)
    cases = [({"pet": n}, {"dose": 2 * weight_of(n)} if expecting else None) for n in PETS]
    return await repaired(text, cases)


IN_POUNDS = {
    "by its name": lambda kg: {"weight_lb": kg / POUND},
    "by a name of its own": lambda kg: {"pounds": kg / POUND},
    "by an inner name": lambda kg: {"weight": {"lbs": kg / POUND}},
    "by a key beside it": lambda kg: {"weight": {"value": kg / POUND, "unit": "lb"}},
    "in its text": lambda kg: {"weight": f"{kg / POUND:.6f} lb"},
}


@pytest.mark.parametrize("change", IN_POUNDS)
async def test_pounds_for_a_bare_weight_are_not_verified_unless_cases_say_so(server, change):
    done = await after_a_change(server, "weight", IN_POUNDS[change])
    assert done.verdict == "unproven"

    done = await after_a_change(server, "weight", IN_POUNDS[change], expecting=True)
    assert await done.outputs(pet=120) == await done.outputs(pet=20) == {"dose": 41}


@pytest.mark.parametrize(
    ("field", "change", "goal"),
    [
        ("weight", lambda n: {"weight_stone": n / 6.35}, "Work out a dose."),
        ("weight", lambda n: {"weight": f"{n / 6.35:.2f} st"}, "Work out a dose."),
        ("weight", lambda n: {"weight_kg": n * POUND}, "Give 2 mg for each pound."),
        ("weight_lb", lambda n: {"weight": n * POUND}, "Work out a dose."),
        ("price_usd", lambda n: {"price_eur": n * 0.9}, "Quote a price."),
        ("price", lambda n: {"price_eur": n * 0.9}, "Quote a price in dollars."),
        ("temp", lambda n: {"temp_f": n * 1.8 + 32}, "Set the heating."),
        ("temp_c", lambda n: {"temp_f": n * 1.8 + 32}, "Set the heating."),
        ("distance", lambda n: {"distance_miles": n / 1.609}, "Quote a trip."),
    ],
)
async def test_a_unit_that_the_names_leave_open_is_not_verified(server, field, change, goal):
    done = await after_a_change(server, field, change, goal)

    assert done.verdict in ("unproven", "unrepaired")


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("weight", lambda kg: {"weight_kg": kg}),
        ("weight", lambda kg: {"weight_g": kg * 1000}),
        ("weight", lambda kg: {"weight": f"{kg} kg"}),
        ("weight", lambda kg: {"weight": f"{kg * 1000:.0f} g"}),
        ("weight_kg", lambda kg: {"weight_lb": kg / POUND}),
        ("weight_lb", lambda lb: {"weight_lb": {"value": lb}}),
        ("weight_lb", lambda lb: {"vitals": {"weight_lb": lb}}),
    ],
)
async def test_units_that_the_names_settle_are_converted_with_no_expectation(server, field, change):
    done = await after_a_change(server, field, change)

    assert await done.outputs(pet=120) == await done.outputs(pet=20) == {"dose": 41}
