mendflow: 1
name: expense-claim
goal: Read a receipt, convert it to euros and decide who must approve it.
inputs:
  receipt: {type: string}
  employee: {type: string}
steps:
  read:
    kind: llm
    model: openai/large
    prompt: |
      Extract the amount paid and its currency.
      Receipt: ${{ inputs.receipt }}
    schema:
      type: object
      properties: {amount: {type: number}, currency: {enum: [USD, GBP, EUR]}}
      required: [amount, currency]
  limits:
    kind: tool
    use: spending_limits
    with: {employee: "${{ inputs.employee }}"}
  in_euros:
    kind: call
    workflow: convert-money
    with: {amount: "${{ steps.read.amount }}", currency: "${{ steps.read.currency }}"}
  approver:
    kind: switch
    cases:
      director: steps.in_euros.euros > steps.limits.hard_limit
      manager: steps.in_euros.euros > steps.limits.soft_limit
outputs:
  euros: ${{ steps.in_euros.euros }}
  approver: ${{ steps.approver }}
