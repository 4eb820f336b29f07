# yaml-language-server: $schema=../../schemas/workflow.schema.json
mendflow: 1
name: site-monitor
goal: Tell the team which pages are down.
schedules:
  - cron: "*/5 * * * *"
    inputs: {urls: ["https://example.com"]}
inputs:
  urls: {type: array, items: {type: string}}
steps:
  pages:
    kind: map
    over: ${{ inputs.urls }}
    concurrency: 8
    steps:
      fetch:
        kind: http
        url: ${{ item }}
        timeout: 10
        retry: {attempts: 2, backoff: 0.2}
        on_error: branch
    output:
      url: ${{ item }}
      problem: ${{ errors.fetch and errors.fetch.message }}
  down:
    kind: set
    value: ${{ [page for page in steps.pages if page.problem] }}
  route:
    kind: switch
    cases: {alert: len(steps.down) > 0}
  message:
    kind: template
    after: [route.alert]
    with: {down: "${{ steps.down }}"}
    template: |
      {{ down | length }} down:
      {% for page in down %}- {{ page.url }}: {{ page.problem }}
      {% endfor %}
  post:
    kind: http
    method: POST
    url: ${{ secrets.WEBHOOK }}
    json: {text: "${{ steps.message }}"}
outputs:
  down: ${{ [page.url for page in steps.down] }}
