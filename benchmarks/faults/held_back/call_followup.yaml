mendflow: 1
name: call-followup
goal: Read a sales call's transcript, and schedule the follow-up that it calls for.
inputs:
  call: {type: string}
steps:
  recording:
    kind: tool
    use: get_transcript
    with: {call: "${{ inputs.call }}"}
  ending:
    kind: set
    value: ${{ steps.recording.text.strip() }}
  stance:
    kind: llm
    model: openai/large
    prompt: |
      Decide where the buyer stands at the end of the call.
      Choose from committed, hesitant and lost.
      Reply with a single word.
      Transcript: ${{ steps.ending[-2500:] }}
    params: {max_tokens: 50}
  plan:
    kind: switch
    cases:
      contract: steps.stance == 'committed'
      nurture: steps.stance == 'hesitant' and steps.recording.seconds / 60 >= 10
  reminder:
    kind: http
    after: {any: [plan.contract, plan.nurture]}
    method: POST
    url: https://crm.example/reminders
    json: {call: "${{ inputs.call }}", days: "${{ 1 if steps.plan == 'contract' else 14 }}"}
outputs:
  plan: ${{ steps.plan }}
  due_in_days: ${{ steps.reminder.body.days }}
