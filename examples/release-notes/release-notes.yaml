# yaml-language-server: $schema=../../schemas/workflow.schema.json
mendflow: 1
name: release-notes
goal: Turn commit subjects into release notes that a reviewer accepts.
inputs:
  commits: {type: array, items: {type: string}}
steps:
  changes:
    kind: javascript
    with: {commits: "${{ inputs.commits }}"}
    code: |
      function main({commits}) {
        const changes = {feat: [], fix: []};
        for (const commit of commits) {
          const found = commit.match(/^(feat|fix)(?:\(.*?\))?!?: (.+)/);
          if (found) changes[found[1]].push(found[2]);
        }
        return changes;
      }
  polish:
    kind: loop
    state: {notes: "", problems: []}
    max: 3
    steps:
      write:
        kind: llm
        model: gpt-4o-mini
        prompt: |
          Write short release notes for users from these changes: ${{ steps.changes }}
          Your last draft, if any: ${{ state.notes }}
          Problems to mend: ${{ state.problems }}
      review:
        kind: llm
        model: gpt-4o-mini
        prompt: |
          List each change that the notes leave out, and each claim that no change supports.
          Changes: ${{ steps.changes }}
          Notes: ${{ steps.write }}
        schema:
          type: object
          properties: {problems: {type: array, items: {type: string}}}
          required: [problems]
    next:
      notes: ${{ steps.write }}
      problems: ${{ steps.review.problems }}
    until: not state.problems
outputs:
  notes: ${{ steps.polish.notes }}
  changes: ${{ len(steps.changes.feat) + len(steps.changes.fix) }}
