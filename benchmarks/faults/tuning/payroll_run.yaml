mendflow: 1
name: payroll-run
goal: Work out a week's pay with overtime, and transfer it.
inputs:
  employee: {type: string}
steps:
  contract:
    kind: tool
    use: get_contract
    with: {employee: "${{ inputs.employee }}"}
  sheet:
    kind: http
    url: https://time.example/timesheets/${{ inputs.employee }}
    retry: {attempts: 2}
  gross:
    kind: python
    code: |
      def main(shifts, rate):
          minutes = 0
          for shift in shifts:
              minutes += shift["minutes"] - shift.get("break_minutes", 0)
          hours = minutes / 60
          overtime = max(hours - 40, 0)
          return round((hours + overtime * 0.5) * rate, 2)
    with: {shifts: "${{ steps.sheet.body.shifts }}", rate: "${{ steps.contract.hourly_rate }}"}
  net:
    kind: set
    value: ${{ round(steps.gross * (1 - steps.contract.tax_share), 2) }}
  transfer:
    kind: tool
    use: pay_salary
    with: {employee: "${{ inputs.employee }}", amount: "${{ steps.net }}"}
outputs:
  gross: ${{ steps.gross }}
  net: ${{ steps.net }}
checks:
  - outputs.net <= outputs.gross
