mendflow: 1
name: contract-notice
goal: Find a contract's notice period and say whether it can still be cancelled.
inputs:
  contract: {type: string}
  today: {type: string}
steps:
  document:
    kind: http
    url: https://docs.example/contracts/${{ inputs.contract }}
  terms:
    kind: llm
    model: openai/large
    prompt: |
      Find the notice period of this contract, in days.
      Reply with the number and nothing else.
      Contract: ${{ steps.document.body.text[:4000] }}
  days_left:
    kind: python
    code: |
      from datetime import date

      def main(today, renews, notice):
          gap = date.fromisoformat(renews) - date.fromisoformat(today)
          return gap.days - notice
    with:
      today: ${{ inputs.today }}
      renews: ${{ steps.document.body.renews_on }}
      notice: ${{ int(steps.terms) }}
  window:
    kind: switch
    cases:
      missed: steps.days_left < 0
      urgent: steps.days_left <= 14
outputs:
  days_left: ${{ steps.days_left }}
  window: ${{ steps.window }}
