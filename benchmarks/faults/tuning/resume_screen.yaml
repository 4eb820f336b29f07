mendflow: 1
name: resume-screen
goal: Shortlist an applicant who has the experience and the skills that a job asks for.
inputs:
  application: {type: string}
steps:
  application:
    kind: tool
    use: get_application
    with: {application: "${{ inputs.application }}"}
  job:
    kind: http
    url: https://jobs.example/openings/${{ steps.application.job }}
  facts:
    kind: llm
    model: openai/large
    prompt: |
      List the applicant's years of experience and skills.
      Résumé: ${{ steps.application.resume[:3000] }}
    params: {temperature: 0}
    schema:
      type: object
      properties: {years: {type: integer}, skills: {type: array, items: {type: string}}}
      required: [years, skills]
  skills:
    kind: set
    value: ${{ [skill.lower() for skill in steps.facts.skills] }}
  gaps:
    kind: set
    value: ${{ [wanted for wanted in steps.job.body.required if wanted not in steps.skills] }}
  decision:
    kind: switch
    cases:
      shortlist: steps.facts.years >= steps.job.body.min_years and len(steps.gaps) < 2
outputs:
  shortlisted: ${{ steps.decision == 'shortlist' }}
  gaps: ${{ steps.gaps }}
