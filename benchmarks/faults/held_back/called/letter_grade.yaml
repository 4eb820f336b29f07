mendflow: 1
name: letter-grade
goal: Turn marks into a percentage and a grade.
inputs:
  earned: {type: number}
  possible: {type: number}
steps:
  percent:
    kind: set
    value: ${{ round(inputs.earned / inputs.possible * 100) }}
  band:
    kind: switch
    cases:
      distinction: steps.percent >= 80
      merit: steps.percent >= 60
outputs:
  percent: ${{ steps.percent }}
  grade: ${{ steps.band }}
