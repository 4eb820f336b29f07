mendflow: 1
name: approval-chain
goal: Climb the reporting line until somebody may sign a purchase.
inputs:
  requester: {type: string}
  request: {type: string}
steps:
  purchase:
    kind: llm
    model: openai/small
    prompt: |
      Give the quantity and the unit price of this purchase.
      Request: ${{ inputs.request }}
    schema:
      type: object
      properties: {quantity: {type: integer}, unit_price: {type: number}}
      required: [quantity, unit_price]
  cost:
    kind: set
    value: ${{ steps.purchase.quantity * steps.purchase.unit_price }}
  climb:
    kind: loop
    state: {next_up: "${{ inputs.requester }}", allowance: 0, asked: []}
    steps:
      person:
        kind: tool
        use: directory_entry
        with: {employee: "${{ state.next_up }}"}
    next:
      next_up: ${{ steps.person.manager }}
      allowance: ${{ steps.person.signing_limit }}
      asked: ${{ state.asked + [steps.person.title] }}
    until: state.allowance >= steps.cost
    max: 5
  route:
    kind: set
    value: {signer: "${{ steps.climb.asked[-1] }}", informed: "${{ steps.climb.asked[:-1] }}"}
outputs:
  route: ${{ steps.route }}
