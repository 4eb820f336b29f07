mendflow: 1
name: product-blurb
goal: Write a product's shop entry in the customer's language and currency.
inputs:
  sku: {type: string}
  market: {type: string}
steps:
  product:
    kind: tool
    use: get_product
    with: {sku: "${{ inputs.sku }}"}
  market:
    kind: http
    url: https://shop.example/markets/${{ inputs.market }}
  title:
    kind: llm
    model: openai/large
    prompt: |
      Translate the product's name.
      Reply with the translation only.
      Target language: ${{ steps.market.body.language }}
      Name: ${{ steps.product.name }}
  local_price:
    kind: set
    value: ${{ round(steps.product.price * steps.market.body.rate, 2) }}
  entry:
    kind: set
    value:
      title: ${{ steps.title }}
      price: ${{ steps.local_price }} ${{ steps.market.body.symbol }}
      badge: ${{ 'last items' if steps.product.stock < 5 else None }}
outputs:
  entry: ${{ steps.entry }}
