mendflow: 1
name: delivery-agent
goal: Tell a customer how late their order is, and credit them if it is very late.
inputs:
  message: {type: string}
steps:
  trace:
    kind: agent
    model: openai/large
    system: You work for a shop's help desk.
    prompt: |
      Find out how many days late the order is.
      Get its tracking number with find_order, and ask carrier_status about that.
      Customer: ${{ inputs.message }}
    tools: [find_order, shop_estimate, carrier_status]
    schema:
      type: object
      properties: {days_late: {type: integer}, total: {type: number}}
      required: [days_late, total]
  lateness:
    kind: switch
    cases:
      very_late: steps.trace.days_late > 3
  credit:
    kind: set
    after: [lateness.very_late]
    value: ${{ round(min(steps.trace.total * 0.1, 15), 2) }}
  reply:
    kind: template
    template: "It is {{ days }} days late.{% if credit > 0 %} We credit you {{ credit }}.{% endif %}"
    with: {days: "${{ steps.trace.days_late }}", credit: "${{ first(steps.credit, 0) }}"}
outputs:
  reply: ${{ steps.reply }}
