mendflow: 1
name: payment-screen
goal: Capture a payment unless it looks like fraud.
inputs:
  payment: {type: string}
steps:
  payment:
    kind: http
    url: https://pay.example/payments/${{ inputs.payment }}
    headers: {Authorization: "Bearer ${{ secrets.API_KEY }}"}
  amount:
    kind: set
    value: ${{ steps.payment.body.amount_cents / 100 }}
  risk:
    kind: call
    workflow: risk-score
    with: {card: "${{ steps.payment.body.card }}", amount: "${{ steps.amount }}"}
  verdict:
    kind: switch
    cases:
      block: steps.risk.points >= 60
      verify: steps.risk.points >= 25 and steps.payment.body.ip_country != steps.payment.body.card_country
  capture:
    kind: http
    after: [verdict.else]
    method: POST
    url: https://pay.example/captures
    json: {payment: "${{ inputs.payment }}", amount: "${{ steps.amount }}"}
outputs:
  points: ${{ steps.risk.points }}
  verdict: ${{ steps.verdict }}
  captured: ${{ steps.capture.body.amount }}
