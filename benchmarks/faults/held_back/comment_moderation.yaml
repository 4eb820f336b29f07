mendflow: 1
name: comment-moderation
goal: Hide the abusive and the spam comments of a thread.
inputs:
  thread: {type: string}
steps:
  thread:
    kind: http
    url: https://forum.example/threads/${{ inputs.thread }}
  review:
    kind: map
    over: ${{ steps.thread.body.comments }}
    steps:
      sort:
        kind: llm
        model: openai/large
        prompt: |
          Moderate the comment below.
          Comment: ${{ item.text }}
        schema: {type: object, properties: {category: {enum: [abuse, spam, fine]}}, required: [category]}
      rule:
        kind: switch
        cases:
          hide: steps.sort.category == 'abuse' or steps.sort.category == 'spam' and item.karma < 50
      hide:
        kind: tool
        after: [rule.hide]
        use: hide_comment
        with: {comment: "${{ item.id }}", reason: "${{ steps.sort.category }}"}
    output: ${{ steps.hide.hidden }}
  hidden:
    kind: set
    value: ${{ [comment for comment in steps.review if comment != None] }}
outputs:
  hidden: ${{ steps.hidden }}
