mendflow: 1
name: insurance-claim
goal: Settle a small household claim that the policy covers.
inputs:
  policy: {type: string}
  report: {type: string}
steps:
  incident:
    kind: llm
    model: openai/large
    prompt: |
      State the kind of damage and the loss that is claimed.
      Report: ${{ inputs.report }}
    schema:
      type: object
      properties: {peril: {enum: [water, theft, wear]}, loss: {type: number}}
      required: [peril, loss]
  cover:
    kind: http
    url: https://insurer.example/contracts/${{ inputs.policy }}
    headers: {Authorization: "Bearer ${{ secrets.API_KEY }}"}
  due:
    kind: set
    value: ${{ round(max(steps.incident.loss - steps.cover.body.deductible, 0), 2) }}
  capped:
    kind: set
    value: ${{ min(steps.due, steps.cover.body.ceiling) }}
  outcome:
    kind: switch
    cases:
      decline: steps.incident.peril not in steps.cover.body.perils or not steps.cover.body.active
      adjuster: steps.capped > 1000
  settle:
    kind: tool
    after: [outcome.else]
    use: pay_claim
    with: {policy: "${{ inputs.policy }}", amount: "${{ steps.capped }}"}
outputs:
  outcome: ${{ steps.outcome }}
  offer: ${{ steps.capped }}
  reference: ${{ steps.settle.reference }}
