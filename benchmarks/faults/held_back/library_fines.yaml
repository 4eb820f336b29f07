mendflow: 1
name: library-fines
goal: Total a reader's fines for overdue loans, and suspend the card if they are high.
inputs:
  card: {type: string}
steps:
  reader:
    kind: http
    url: https://library.example/readers/${{ inputs.card }}
  overdue:
    kind: set
    value: ${{ [loan for loan in steps.reader.body.loans if loan.days_out > loan.days_allowed] }}
  fines:
    kind: map
    over: ${{ steps.overdue }}
    steps:
      rule:
        kind: tool
        use: fine_rule
        with: {medium: "${{ item.medium.lower() }}"}
      accrued:
        kind: set
        value: ${{ (item.days_out - item.days_allowed) * float(steps.rule.per_day) }}
    output: ${{ min(steps.accrued, steps.rule.cap) }}
  owed:
    kind: set
    value: ${{ round(sum(steps.fines) + steps.reader.body.balance, 2) }}
  standing:
    kind: switch
    cases:
      suspended: steps.owed >= 10 and steps.reader.body.group != 'child'
outputs:
  owed: ${{ steps.owed }}
  suspended: ${{ steps.standing == 'suspended' }}
