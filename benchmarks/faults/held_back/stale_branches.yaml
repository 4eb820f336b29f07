mendflow: 1
name: stale-branches
goal: List a repository's branches that are merged or abandoned.
inputs:
  repository: {type: string}
  idle_days: {type: integer, default: 90}
steps:
  listing:
    kind: loop
    state: {offset: 0, branches: [], known: 0}
    steps:
      batch:
        kind: http
        url: https://git.example/repos/${{ inputs.repository }}/branches
        query: {offset: "${{ state.offset }}", limit: 4}
    next:
      offset: ${{ state.offset + 4 }}
      branches: ${{ state.branches + steps.batch.body.results }}
      known: ${{ steps.batch.body.count }}
    until: state.offset >= state.known
    max: 6
  unprotected:
    kind: set
    value: ${{ [branch for branch in steps.listing.branches if not branch.protected] }}
  stale:
    kind: set
    value: ${{ sorted(b.name for b in steps.unprotected if b.merged or b.idle > inputs.idle_days) }}
  action:
    kind: switch
    cases:
      tidy: len(steps.stale) >= 3
outputs:
  stale: ${{ steps.stale }}
  action: ${{ steps.action }}
