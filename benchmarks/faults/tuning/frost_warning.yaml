mendflow: 1
name: frost-warning
goal: Warn a grower of frost in the coming nights.
inputs:
  farm: {type: string}
  nights: {type: integer, default: 3}
steps:
  farm:
    kind: http
    url: https://farms.example/farms/${{ inputs.farm }}
  forecast:
    kind: http
    url: https://weather.example/forecasts
    query: {lat: "${{ steps.farm.body.lat }}", lon: "${{ steps.farm.body.lon }}"}
  lows:
    kind: set
    value: ${{ [day.low_f for day in steps.forecast.body.days[:inputs.nights]] }}
  celsius:
    kind: set
    value: ${{ [round((low - 32) * 5 / 9, 1) for low in steps.lows] }}
  coldest:
    kind: set
    value: ${{ min(steps.celsius) }}
  risk:
    kind: switch
    cases:
      frost: steps.coldest <= 0
  warning:
    kind: template
    after: [risk.frost]
    template: "Frost near {{ town }}: down to {{ low }} °C."
    with: {town: "${{ steps.farm.body.city }}", low: "${{ steps.coldest }}"}
outputs:
  coldest: ${{ steps.coldest }}
  warning: ${{ steps.warning }}
