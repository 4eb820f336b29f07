mendflow: 1
name: export-job
goal: Wait for an export to finish, and report its size.
inputs:
  job: {type: string}
steps:
  waiting:
    kind: loop
    state: {cursor: 0, status: queued, kilobytes: 0}
    steps:
      poll:
        kind: tool
        use: job_progress
        with: {job: "${{ inputs.job }}", cursor: "${{ state.cursor }}"}
    next:
      cursor: ${{ steps.poll.next_cursor }}
      status: ${{ steps.poll.status }}
      kilobytes: ${{ state.kilobytes + steps.poll.written_kb }}
    until: state.status in ['done', 'failed']
    max: 8
  outcome:
    kind: switch
    cases:
      ready: steps.waiting.status == 'done'
  size:
    kind: set
    after: [outcome.ready]
    value: ${{ round(steps.waiting.kilobytes / 1024, 1) }}
  success:
    kind: set
    value: Your export of ${{ steps.size }} MB is ready.
  apology:
    kind: set
    after: [outcome.else]
    value: The export failed after ${{ steps.waiting.cursor }} parts.
  message:
    kind: set
    value: ${{ first(steps.success, steps.apology) }}
outputs:
  message: ${{ steps.message }}
