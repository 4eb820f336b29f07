mendflow: 1
name: warranty-lookup
goal: Say whether an appliance is still under warranty.
inputs:
  receipt: {type: string}
steps:
  purchase:
    kind: tool
    use: find_purchase
    with: {receipt: "${{ inputs.receipt }}"}
  terms:
    kind: retrieve
    from: manuals
    query: warranty claims for the ${{ steps.purchase.appliance }}
    top: 2
  months:
    kind: llm
    model: openai/small
    prompt: |
      How many months does the guarantee last?
      Answer with just the number.
      Appliance: "${{ steps.purchase.appliance }}"
      Manuals: ${{ [passage.text for passage in steps.terms] }}
  left:
    kind: set
    value: ${{ int(steps.months) + (steps.purchase.extension_months or 0) - steps.purchase.age_months }}
  status:
    kind: switch
    cases:
      expired: steps.left <= 0
      ending: steps.left < 4
outputs:
  months_left: ${{ steps.left }}
  status: ${{ steps.status }}
