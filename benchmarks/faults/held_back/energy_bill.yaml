mendflow: 1
name: energy-bill
goal: Bill a household's electricity at a tariff with two bands.
inputs:
  meter: {type: string}
  tariff: {type: string}
steps:
  readings:
    kind: tool
    use: meter_readings
    with: {meter: "${{ inputs.meter }}"}
  tariff:
    kind: http
    url: https://grid.example/tariffs/${{ inputs.tariff }}
  drawn:
    kind: set
    value: ${{ (steps.readings.watt_hours[-1] - steps.readings.watt_hours[0]) / 1000 }}
  net:
    kind: set
    value: ${{ max(steps.drawn - steps.readings.get('solar_kwh', 0), 0) }}
  charge:
    kind: python
    code: |
      def main(kwh, prices):
          cheap = min(kwh, 250)
          dear = kwh - cheap
          energy = cheap * prices["base_rate"] + dear * prices["peak_rate"]
          return round(energy + prices["standing_charge"], 2)
    with: {kwh: "${{ steps.net }}", prices: "${{ steps.tariff.body }}"}
  bill:
    kind: template
    template: "{{ town }}: {{ amount }} due{% if amount > 90 %}, payable in two parts{% endif %}"
    with: {town: "${{ steps.readings.city }}", amount: "${{ steps.charge }}"}
outputs:
  amount: ${{ steps.charge }}
  bill: ${{ steps.bill }}
checks:
  - outputs.amount >= steps.tariff.body.standing_charge
