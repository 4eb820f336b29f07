mendflow: 1
name: support-desk
goal: Read a customer's message, refund the order if that is what they want, and reply.
heal: auto

inputs:
  order: {type: string}
  message: {type: string}

steps:
  triage:
    kind: llm
    model: openai/SmolLM2-1.7B-Instruct
    system: >-
      You sort messages to a shop. The intent is "refund" if the customer asks for money back,
      and "question" if they only ask for information. Answer in JSON.
    prompt: ${{ inputs.message }}
    params: {temperature: 0}
    schema:
      type: object
      properties: {intent: {enum: [question, refund]}}
      required: [intent]
      additionalProperties: false

  order:
    kind: http
    url: http://shop.example/orders/${{ inputs.order }}

  route:
    kind: switch
    cases:
      pay: steps.triage.intent == 'refund' and steps.order.body.total <= 100

  refund:
    kind: http
    after: [route.pay]
    method: POST
    url: http://shop.example/refunds
    json: {order: "${{ inputs.order }}", amount: "${{ steps.order.body.total }}"}

  reply:
    kind: set
    after: [refund]
    value:
      to: ${{ steps.order.body.email }}
      text: We have refunded ${{ steps.refund.body.amount }} euros.

outputs:
  reply: ${{ first(steps.reply, 'passed to a person') }}

checks:
  - steps.refund.body.amount == steps.order.body.total
