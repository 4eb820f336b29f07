# yaml-language-server: $schema=../../schemas/workflow.schema.json
mendflow: 1
name: pay-when-due
goal: Transfer an amount on the day that it is due.
inputs:
  payee: {type: string}
  amount: {type: number, exclusiveMinimum: 0}
  due: {type: string}
steps:
  due_date:
    kind: wait
    until: ${{ inputs.due }}
  transfer:
    kind: tool
    after: [due_date]
    use: transfer
    with: {payee: "${{ inputs.payee }}", amount: "${{ inputs.amount }}"}
outputs:
  paid: ${{ steps.transfer.amount }}
