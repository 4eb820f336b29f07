mendflow: 1
name: review-digest
goal: Rate a product by the sentiment of its reviews, and flag it if too many are negative.
inputs:
  product: {type: string}
steps:
  reviews:
    kind: tool
    use: list_reviews
    with: {product: "${{ inputs.product }}"}
  moods:
    kind: map
    over: ${{ steps.reviews.results }}
    steps:
      mood:
        kind: llm
        model: openai/large
        prompt: |
          Judge the sentiment of this review.
          The labels are positive, negative and neutral.
          Answer with the label only.
          Review: ${{ item.text }}
    output: ${{ steps.mood }}
  share:
    kind: set
    value: ${{ round(steps.moods.count('negative') / len(steps.moods), 2) if steps.moods else 0 }}
  verdict:
    kind: switch
    cases:
      flag: steps.share >= 0.5
outputs:
  negative_share: ${{ steps.share }}
  flagged: ${{ steps.verdict == 'flag' }}
