# yaml-language-server: $schema=../../schemas/workflow.schema.json
mendflow: 1
name: invoice-approval
goal: Pay a correct invoice on its due date, with a manager's approval if it is large.
inputs:
  text: {type: string}
  limit: {type: number, default: 500}
steps:
  invoice:
    kind: llm
    model: gpt-4o-mini
    prompt: |
      Copy the fields of this invoice. Write the due date as YYYY-MM-DD.
      ${{ inputs.text }}
    schema:
      type: object
      properties:
        supplier: {type: string}
        due: {type: string}
        amounts: {type: array, items: {type: number}}
        total: {type: number}
      required: [supplier, due, amounts, total]
  adds_up:
    kind: python
    with: {amounts: "${{ steps.invoice.amounts }}", total: "${{ steps.invoice.total }}"}
    code: |
      from decimal import Decimal

      def main(amounts, total):
          return sum(Decimal(str(amount)) for amount in amounts) == Decimal(str(total))
  route:
    kind: switch
    cases:
      wrong: not steps.adds_up
      small: steps.invoice.total <= inputs.limit
  manager:
    kind: approval
    after: [route.else]
    ask: Pay ${{ steps.invoice.total }} EUR to ${{ steps.invoice.supplier }}?
    expires: 259200 # three days
  payment:
    kind: call
    after: {any: [route.small, manager.approved]}
    workflow: pay-when-due
    with:
      payee: ${{ steps.invoice.supplier }}
      amount: ${{ steps.invoice.total }}
      due: ${{ steps.invoice.due }}
outputs:
  paid: ${{ first(steps.payment.paid, 0) }}
checks:
  - outputs.paid in (0, steps.invoice.total)
