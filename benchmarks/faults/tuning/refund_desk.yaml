mendflow: 1
name: refund-desk
goal: Decide a refund request, and pay it if it is small and recent.
inputs:
  ticket: {type: string}
  order: {type: string}
steps:
  triage:
    kind: llm
    model: openai/large
    prompt: |
      Say what the customer wants.
      Message: ${{ inputs.ticket }}
    schema: {type: object, properties: {intent: {enum: [refund, other]}}, required: [intent]}
  order:
    kind: http
    url: https://shop.example/orders/${{ inputs.order }}
    headers: {Authorization: "Bearer ${{ secrets.API_KEY }}"}
  route:
    kind: switch
    cases:
      pay: steps.triage.intent == 'refund' and steps.order.body.total <= 100 and steps.order.body.age_days < 30
      review: steps.triage.intent == 'refund'
  refund:
    kind: tool
    after: [route.pay]
    use: refund_order
    with: {order: "${{ inputs.order }}", amount: "${{ steps.order.body.total }}"}
outputs:
  decision: ${{ steps.route }}
  paid: ${{ steps.refund.amount }}
checks:
  - steps.refund.amount == steps.order.body.total
