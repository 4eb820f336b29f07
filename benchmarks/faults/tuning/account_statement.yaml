mendflow: 1
name: account-statement
goal: Read every page of an account's transactions and sum up the settled ones.
inputs:
  account: {type: string}
steps:
  pages:
    kind: loop
    state: {page: 1, rows: [], more: true}
    steps:
      fetch:
        kind: http
        url: https://bank.example/accounts/${{ inputs.account }}/transactions
        query: {page: "${{ state.page }}"}
    next:
      page: ${{ state.page + 1 }}
      rows: ${{ state.rows + steps.fetch.body.items }}
      more: ${{ steps.fetch.body.has_more }}
    until: not state.more
    max: 10
  settled:
    kind: set
    value: ${{ [row for row in steps.pages.rows if row.status == 'settled'] }}
  summary:
    kind: set
    value:
      spent: ${{ sum(row.cents for row in steps.settled) / 100 }}
      largest: ${{ max(row.cents for row in steps.settled) / 100 if steps.settled else 0 }}
      count: ${{ len(steps.settled) }}
outputs:
  summary: ${{ steps.summary }}
