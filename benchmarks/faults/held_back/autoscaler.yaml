mendflow: 1
name: autoscaler
goal: Add or remove replicas so that a service's load stays within bounds.
inputs:
  service: {type: string}
steps:
  load:
    kind: tool
    use: cpu_samples
    with: {service: "${{ inputs.service }}", minutes: 15}
  deployment:
    kind: http
    url: https://cluster.example/deployments/${{ inputs.service }}
    timeout: 5
  average:
    kind: set
    value: ${{ sum(steps.load.percent) / len(steps.load.percent) if steps.load.percent else 50 }}
  direction:
    kind: switch
    cases:
      up: steps.average > 75 and steps.deployment.body.replicas < steps.deployment.body.max_replicas
      down: steps.average < 25 and steps.deployment.body.replicas > 1
  more:
    kind: set
    after: [direction.up]
    value: ${{ min(steps.deployment.body.replicas * 2, steps.deployment.body.max_replicas) }}
  fewer:
    kind: set
    after: [direction.down]
    value: ${{ steps.deployment.body.replicas - 1 }}
  target:
    kind: set
    after: {any: [more, fewer]}
    value: ${{ first(steps.more, steps.fewer) }}
  scale:
    kind: http
    method: PUT
    url: https://cluster.example/scales/${{ inputs.service }}
    json: {replicas: "${{ steps.target }}"}
    effect: idempotent
outputs:
  direction: ${{ steps.direction }}
  replicas: ${{ steps.target }}
