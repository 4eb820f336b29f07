mendflow: 1
name: ticket-triage
goal: Send a support ticket to the right team, with a deadline that suits the customer's plan.
inputs:
  customer: {type: string}
  message: {type: string}
steps:
  topic:
    kind: llm
    model: openai/small
    system: You sort support tickets.
    prompt: |
      Which team should handle this: billing, technical or general?
      Answer with one word.
      Ticket: ${{ inputs.message }}
  account:
    kind: http
    url: https://crm.example/customers/${{ inputs.customer }}
  priority:
    kind: switch
    cases:
      urgent: steps.account.body.tier == 'gold' and steps.topic != 'general'
      raised: steps.account.body.tier in ['gold', 'silver'] or steps.account.body.open_tickets > 3
  hours:
    kind: set
    value: "${{ {'urgent': 2, 'raised': 8}.get(steps.priority, 48) }}"
  file:
    kind: tool
    use: file_ticket
    with: {team: "${{ steps.topic }}", hours: "${{ steps.hours }}"}
outputs:
  team: ${{ steps.topic }}
  due_in_hours: ${{ steps.hours }}
