mendflow: 1
name: policy-answers
goal: Answer an employee's question from the handbook.
inputs:
  question: {type: string}
steps:
  passages:
    kind: retrieve
    from: handbook
    query: ${{ inputs.question }}
    top: 3
  context:
    kind: set
    value: ${{ ' '.join(p.text for p in steps.passages) }}
  answer:
    kind: llm
    model: openai/small
    prompt: |
      Work out the number of days from the handbook.
      Handbook: ${{ steps.context }}
      Question: ${{ inputs.question }}
    schema: {type: object, properties: {days: {type: integer}}, required: [days]}
  reply:
    kind: template
    template: "You get {{ days }} days{% if days > 20 %}, with your manager's consent{% endif %}."
    with: {days: "${{ steps.answer.days }}"}
outputs:
  reply: ${{ steps.reply }}
