mendflow: 1
name: course-grades
goal: Grade a student's coursework, leaving out the weakest piece.
inputs:
  student: {type: string}
steps:
  work:
    kind: http
    url: https://school.example/students/${{ inputs.student }}
  marks:
    kind: map
    over: ${{ steps.work.body.submissions }}
    steps:
      penalty:
        kind: set
        value: ${{ min(item.get('days_late', 0) * 2, 6) }}
    output: ${{ max(item.score - steps.penalty, 0) }}
  counted:
    kind: set
    value: ${{ sorted(steps.marks, reverse=True)[:3] }}
  result:
    kind: call
    workflow: letter-grade
    with: {earned: "${{ sum(steps.counted) }}", possible: 60}
  publish:
    kind: tool
    use: publish_grade
    with: {student: "${{ inputs.student }}", grade: "${{ steps.result.grade }}"}
outputs:
  percent: ${{ steps.result.percent }}
  grade: ${{ steps.result.grade }}
checks:
  - 0 <= outputs.percent <= 100
