# yaml-language-server: $schema=../../schemas/workflow.schema.json
mendflow: 1
name: support-reply
goal: Answer a customer from the help centre, or hand the question to a person.
inputs:
  question: {type: string}
steps:
  passages:
    kind: retrieve
    from: help
    query: ${{ inputs.question }}
    top: 3
  draft:
    kind: llm
    model: gpt-4o-mini
    system: >-
      Answer only from the passages, and list the source of each one that you used.
      If they do not hold the answer, list no source.
    prompt: |
      Passages: ${{ steps.passages }}
      Question: ${{ inputs.question }}
    schema:
      type: object
      properties:
        answer: {type: string}
        sources: {type: array, items: {type: string}}
      required: [answer, sources]
    checks:
      # A made-up source fails the attempt, and the model is asked again.
      - all(source in [passage.source for passage in steps.passages] for source in output.sources)
  route:
    kind: switch
    cases: {answered: len(steps.draft.sources) > 0}
  ticket:
    kind: tool
    after: [route.else]
    use: open_ticket
    with: {text: "${{ inputs.question }}"}
outputs:
  answered: ${{ steps.route == 'answered' }}
  reply: ${{ first('A colleague will reply to ticket ' + steps.ticket.id, steps.draft.answer) }}
  sources: ${{ steps.draft.sources }}
