mendflow: 1
name: shipping-label
goal: Choose the cheapest carrier that is fast enough, and write the parcel's label.
inputs:
  parcel: {type: string}
  max_days: {type: integer, default: 5}
steps:
  parcel:
    kind: http
    url: https://depot.example/parcels/${{ inputs.parcel }}
  quotes:
    kind: tool
    use: carrier_quotes
    with:
      country: ${{ steps.parcel.body.address.country }}
      kilograms: ${{ steps.parcel.body.grams / 1000 }}
  in_time:
    kind: set
    value: ${{ [q for q in steps.quotes.offers if q.days <= inputs.max_days] }}
  best:
    kind: set
    value: "${{ sorted(steps.in_time, key=lambda q: q.price)[0] }}"
  label:
    kind: template
    template: "{{ carrier }} to {{ to.city }}, {{ to.country }}"
    with: {carrier: "${{ steps.best.carrier }}", to: "${{ steps.parcel.body.address }}"}
outputs:
  label: ${{ steps.label }}
  price: ${{ steps.best.price }}
