mendflow: 1
name: stock-agent
goal: Find out whether an order can be filled, and reserve the goods if so.
inputs:
  sku: {type: string}
  quantity: {type: integer}
steps:
  lookup:
    kind: agent
    model: openai/large
    prompt: |
      Find out how many units are available.
      Ask locate for the warehouse, and then warehouse_stock for the count.
      Product: ${{ inputs.sku }}
    tools: [locate, catalog_stock, warehouse_stock]
    max_turns: 5
    schema: {type: object, properties: {available: {type: integer}}, required: [available]}
  enough:
    kind: switch
    cases:
      fill: steps.lookup.available >= inputs.quantity
  reserve:
    kind: http
    after: [enough.fill]
    method: POST
    url: https://depot.example/reservations
    json: {sku: "${{ inputs.sku }}", quantity: "${{ inputs.quantity }}"}
  shortfall:
    kind: set
    after: [enough.else]
    value: ${{ inputs.quantity - steps.lookup.available }}
outputs:
  reserved: ${{ steps.reserve.body.quantity }}
  short_by: ${{ steps.shortfall }}
