# yaml-language-server: $schema=../../schemas/workflow.schema.json
mendflow: 1
name: account-research
goal: Brief an account manager before a call with a customer.
budget: {tokens: 30000, seconds: 120}
inputs:
  company: {type: string}
steps:
  brief:
    kind: agent
    model: gpt-4o-mini
    system: Look up the account and its tickets. Report only what the tools tell you.
    prompt: How likely is ${{ inputs.company }} to leave, and what should we bring up?
    tools: [find_account, open_tickets]
    max_turns: 6
    schema:
      type: object
      properties:
        risk: {enum: [low, medium, high]}
        topics: {type: array, items: {type: string}, maxItems: 5}
      required: [risk, topics]
outputs:
  risk: ${{ steps.brief.risk }}
  topics: ${{ steps.brief.topics }}
