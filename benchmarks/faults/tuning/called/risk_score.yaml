mendflow: 1
name: risk-score
goal: Score how risky a payment is for its card.
inputs:
  card: {type: string}
  amount: {type: number}
steps:
  usage:
    kind: tool
    use: card_usage
    with: {card: "${{ inputs.card }}"}
  usual:
    kind: set
    value: ${{ sum(steps.usage.recent) / len(steps.usage.recent) if steps.usage.recent else 50 }}
  points:
    kind: set
    value: ${{ min(round(inputs.amount / steps.usual * 10), 60) + steps.usage.chargebacks * 25 }}
outputs:
  points: ${{ steps.points }}
