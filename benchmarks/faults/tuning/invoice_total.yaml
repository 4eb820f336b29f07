mendflow: 1
name: invoice-total
goal: Price a cart with its coupon, tax and shipping.
inputs:
  cart: {type: string}
  country: {type: string}
steps:
  cart:
    kind: http
    url: https://shop.example/carts/${{ inputs.cart }}
  tax:
    kind: tool
    use: tax_rate
    with: {country: "${{ inputs.country }}"}
  subtotal:
    kind: set
    value: ${{ round(sum(line.price * line.qty for line in steps.cart.body.lines), 2) }}
  discounted:
    kind: set
    value: ${{ round(steps.subtotal - steps.cart.body.get('coupon', 0), 2) }}
  shipping:
    kind: set
    value: ${{ 0 if steps.subtotal >= 50 else 4.9 }}
  total:
    kind: set
    value: ${{ round(steps.discounted * (1 + steps.tax.rate) + steps.shipping, 2) }}
outputs:
  total: ${{ steps.total }}
  shipping: ${{ steps.shipping }}
checks:
  - outputs.total > 0
