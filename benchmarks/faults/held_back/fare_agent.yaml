mendflow: 1
name: fare-agent
goal: Price a traveller's change of flight, and make the change if it is within their budget.
inputs:
  booking: {type: string}
  budget: {type: number}
steps:
  quote:
    kind: agent
    model: openai/large
    prompt: |
      Work out the new fare and the old fare of this booking.
      After get_booking, take the new one from live_fare.
      Booking: ${{ inputs.booking }}
    tools: [get_booking, published_fare, live_fare]
    max_turns: 6
    schema:
      type: object
      properties: {old_fare: {type: number}, new_fare: {type: number}}
      required: [old_fare, new_fare]
  difference:
    kind: set
    value: ${{ max(steps.quote.new_fare - steps.quote.old_fare, 0) }}
  with_fee:
    kind: set
    value: ${{ steps.difference + 35 }}
  affordable:
    kind: switch
    cases:
      change: steps.with_fee <= inputs.budget
  rebook:
    kind: http
    after: [affordable.change]
    method: POST
    url: https://air.example/changes
    json: {booking: "${{ inputs.booking }}"}
outputs:
  cost: ${{ steps.with_fee }}
  changed: ${{ first(steps.rebook.body.confirmed, False) }}
