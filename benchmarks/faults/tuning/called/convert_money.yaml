mendflow: 1
name: convert-money
goal: Convert an amount to euros at today's rate.
inputs:
  amount: {type: number}
  currency: {type: string}
steps:
  fx:
    kind: http
    url: https://fx.example/rates
    query: {base: "${{ inputs.currency }}", target: EUR}
  converted:
    kind: set
    value: ${{ round(inputs.amount * steps.fx.body.rate, 2) }}
outputs:
  euros: ${{ steps.converted }}
