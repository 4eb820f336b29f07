mendflow: 1
name: notify-settings
goal: Send a notice by the user's own settings, or else their organisation's.
inputs:
  user: {type: string}
  hour: {type: integer}
steps:
  profile:
    kind: tool
    use: get_profile
    with: {user: "${{ inputs.user }}"}
  defaults:
    kind: http
    url: https://admin.example/orgs/${{ steps.profile.org }}
  settings:
    kind: set
    value: "${{ {**steps.defaults.body.notices, **(steps.profile.overrides or {})} }}"
  local_hour:
    kind: set
    value: ${{ (inputs.hour + steps.profile.utc_offset) % 24 }}
  when:
    kind: switch
    cases:
      later: steps.local_hour >= steps.settings.quiet_from or steps.local_hour < 7
  send:
    kind: http
    after: [when.else]
    method: POST
    url: https://notify.example/messages
    json: {user: "${{ inputs.user }}", channel: "${{ steps.settings.channel.lower() }}"}
outputs:
  sent: ${{ steps.when == 'else' }}
  channel: ${{ steps.settings.channel.lower() }}
