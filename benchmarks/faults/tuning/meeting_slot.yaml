mendflow: 1
name: meeting-slot
goal: Find the earliest hour at which two people are both free.
inputs:
  host: {type: string}
  guest: {type: string}
  earliest: {type: integer, default: 9}
steps:
  host_day:
    kind: http
    url: https://calendar.example/calendars/${{ inputs.host }}
  guest_day:
    kind: http
    url: https://calendar.example/calendars/${{ inputs.guest }}
  slot:
    kind: python
    code: |
      def main(mine, theirs, earliest):
          busy = mine + theirs
          for hour in range(earliest, 17):
              if all(hour < event["start"] or hour >= event["end"] for event in busy):
                  return hour
          return None
    with:
      mine: ${{ steps.host_day.body.events }}
      theirs: ${{ steps.guest_day.body.events }}
      earliest: ${{ inputs.earliest }}
  found:
    kind: switch
    cases:
      free: steps.slot != None
  book:
    kind: tool
    after: [found.free]
    use: book_room
    with: {hour: "${{ steps.slot }}", host: "${{ inputs.host }}"}
outputs:
  hour: ${{ steps.slot }}
  room: ${{ steps.book.room }}
