mendflow: 1
name: lead-scoring
goal: Score a sales lead, and hand a hot one to the sales team.
inputs:
  lead: {type: string}
steps:
  lead:
    kind: tool
    use: get_lead
    with: {lead: "${{ inputs.lead }}"}
  company:
    kind: http
    url: https://enrich.example/companies
    query: {domain: "${{ steps.lead.email.strip().lower().split('@')[1] }}"}
    headers: {X-Api-Key: "${{ secrets.API_KEY }}"}
  score:
    kind: python
    code: |
      def main(company, visits):
          points = min(visits, 10) * 3
          if company["employees"] >= 200:
              points += 40
          if company["industry"] in ["software", "finance"]:
              points += 20
          return points
    with: {company: "${{ steps.company.body }}", visits: "${{ steps.lead.visits or 0 }}"}
  heat:
    kind: switch
    cases:
      hot: steps.score >= 60 and not steps.lead.opted_out
      warm: steps.score >= 30
  assign:
    kind: tool
    after: [heat.hot]
    use: assign_lead
    with: {lead: "${{ inputs.lead }}", queue: enterprise}
outputs:
  score: ${{ steps.score }}
  heat: ${{ steps.heat }}
  queue: ${{ steps.assign.queue }}
