mendflow: 1
name: alert-routing
goal: Page the on-call engineer for a severe alert, and file a ticket for a lesser one.
inputs:
  service: {type: string}
steps:
  metrics:
    kind: http
    url: https://metrics.example/services/${{ inputs.service }}
    query: {window: 5m}
    timeout: 10
  error_rate:
    kind: set
    value: ${{ steps.metrics.body.errors / steps.metrics.body.requests if steps.metrics.body.requests else 0 }}
  severity:
    kind: switch
    cases:
      critical: steps.error_rate >= 0.05 or steps.metrics.body.p99_ms > 2000
      degraded: steps.metrics.body.p99_ms > 800
  rota:
    kind: tool
    after: [severity.critical]
    use: on_call
    with: {team: "${{ steps.metrics.body.team }}"}
  page:
    kind: tool
    use: send_page
    with: {pager: "${{ steps.rota.primary }}", service: "${{ inputs.service }}"}
  ticket:
    kind: set
    after: [severity.degraded]
    value: ticket for ${{ steps.metrics.body.team }}
  handled:
    kind: set
    after: {any: [severity.critical, severity.degraded]}
    value: ${{ first(steps.rota.primary, steps.ticket) }}
outputs:
  severity: ${{ steps.severity }}
  handled_by: ${{ steps.handled }}
