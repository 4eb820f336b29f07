mendflow: 1
name: hotel-quote
goal: Quote a stay, with the member's own terms taking the place of the hotel's.
inputs:
  hotel: {type: string}
  arrival: {type: string}
  departure: {type: string}
  member: {type: string}
steps:
  hotel:
    kind: http
    url: https://stay.example/hotels/${{ inputs.hotel }}
    retry: {attempts: 3}
  member:
    kind: tool
    use: membership
    with: {member: "${{ inputs.member }}"}
  terms:
    kind: set
    value: "${{ {**steps.hotel.body.terms, **steps.member.terms} }}"
  nights:
    kind: python
    code: |
      from datetime import date, timedelta

      def main(arrival, departure):
          first = date.fromisoformat(arrival)
          count = (date.fromisoformat(departure) - first).days
          days = [first + timedelta(offset) for offset in range(count)]
          return {"all": count, "weekend": len([day for day in days if day.weekday() >= 5])}
    with: {arrival: "${{ inputs.arrival }}", departure: "${{ inputs.departure }}"}
  room:
    kind: set
    value: ${{ steps.nights.all * steps.hotel.body.price + steps.nights.weekend * steps.terms.surcharge }}
  quote:
    kind: set
    value:
      place: ${{ steps.hotel.body.city }}
      total: ${{ round(steps.room * (1 - steps.terms.discount), 2) }}
outputs:
  quote: ${{ steps.quote }}
