mendflow: 1
name: restock-orders
goal: Order enough of each product of a store to last until the next delivery.
inputs:
  store: {type: string}
steps:
  shelf:
    kind: http
    url: https://depot.example/stores/${{ inputs.store }}
  orders:
    kind: map
    over: ${{ steps.shelf.body.items }}
    steps:
      supplier:
        kind: tool
        use: supplier_terms
        with: {sku: "${{ item.sku }}"}
      missing:
        kind: set
        value: ${{ item.daily_sales * steps.supplier.lead_days - item.on_hand }}
      need:
        kind: switch
        cases:
          order: steps.missing > 0
      packs:
        kind: set
        after: [need.order]
        value: ${{ ceil(steps.missing / steps.supplier.pack_size) }}
      place:
        kind: tool
        use: place_order
        with: {sku: "${{ item.sku }}", packs: "${{ steps.packs }}"}
    output: ${{ first(steps.packs, 0) }}
outputs:
  packs: ${{ steps.orders }}
