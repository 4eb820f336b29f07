mendflow: 1
name: sales-report
goal: Total a day's sales from the till's CSV export, and name the best branch.
inputs:
  day: {type: string}
steps:
  export:
    kind: http
    url: https://till.example/exports
    query: {day: "${{ inputs.day }}"}
  rows:
    kind: python
    code: |
      def main(text):
          rows = []
          for line in text.splitlines()[1:]:
              if not line:
                  continue
              cells = line.split(";")
              rows.append({"branch": cells[0].strip(), "amount": float(cells[1])})
          return rows
    with: {text: "${{ steps.export.body.csv }}"}
  sales:
    kind: set
    value: ${{ [row for row in steps.rows if row.amount > 0] }}
  figures:
    kind: javascript
    code: |
      function main({sales}) {
        const best = sales.reduce((a, b) => (b.amount > a.amount ? b : a));
        const total = sales.reduce((sum, sale) => sum + sale.amount, 0);
        return {best: best.branch, total: Math.round(total * 100) / 100};
      }
    with: {sales: "${{ steps.sales }}"}
  report:
    kind: template
    template: "{{ figures.total }} in all; best was {{ figures.best }}{% if figures.total >= 1500 %}, a record{% endif %}."
    with: {figures: "${{ steps.figures }}"}
outputs:
  report: ${{ steps.report }}
