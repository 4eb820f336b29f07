mendflow: 1
name: loan-payoff
goal: Count the months until a loan is paid off, and the interest paid by then.
inputs:
  loan: {type: string}
  payment: {type: number}
steps:
  loan:
    kind: tool
    use: get_loan
    with: {loan: "${{ inputs.loan }}"}
  monthly_rate:
    kind: set
    value: ${{ steps.loan.annual_percent / 100 / 12 }}
  schedule:
    kind: loop
    state: {balance: "${{ steps.loan.principal }}", months: 0, interest: 0}
    steps:
      charge:
        kind: set
        value: ${{ round(state.balance * steps.monthly_rate, 2) }}
      remaining:
        kind: set
        value: ${{ max(state.balance + steps.charge - inputs.payment, 0) }}
    next:
      balance: ${{ steps.remaining }}
      months: ${{ state.months + 1 }}
      interest: ${{ state.interest + steps.charge }}
    until: state.balance <= 0
    max: 24
outputs:
  months: ${{ steps.schedule.months }}
  interest: ${{ round(steps.schedule.interest, 2) }}
