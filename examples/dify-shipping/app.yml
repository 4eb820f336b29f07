app:
  description: Orders of at least 50 ship free.
  icon: 📦
  icon_background: '#FFEAD5'
  mode: workflow
  name: Shipping fee
kind: app
version: 0.3.0
workflow:
  conversation_variables: []
  environment_variables: []
  features: {}
  graph:
    edges:
    - {id: e1, source: '1001', sourceHandle: source, target: '1002', targetHandle: target, type: custom}
    - {id: e2, source: '1002', sourceHandle: source, target: '1003', targetHandle: target, type: custom}
    - {id: e3, source: '1003', sourceHandle: source, target: '1004', targetHandle: target, type: custom}
    nodes:
    - data:
        title: Start
        type: start
        variables:
        - {label: order, max_length: 48, required: true, type: text-input, variable: order}
      id: '1001'
      position: {x: 80, y: 280}
      type: custom
    - data:
        authorization:
          config: {api_key: made-up-key-4471, type: bearer}
          type: api-key
        body: {data: [], type: none}
        headers: ''
        method: get
        params: ''
        title: Fetch order
        type: http-request
        url: https://shop.example/orders/{{#1001.order#}}
      id: '1002'
      position: {x: 380, y: 280}
      type: custom
    - data:
        code: |
          import json

          def main(body: str) -> dict:
              order = json.loads(body)
              return {"fee": 0 if order["total"] >= 50 else 4.95}
        code_language: python3
        outputs:
          fee: {children: null, type: number}
        title: Work out fee
        type: code
        variables:
        - value_selector: ['1002', body]
          variable: body
      id: '1003'
      position: {x: 680, y: 280}
      type: custom
    - data:
        outputs:
        - value_selector: ['1003', fee]
          variable: fee
        title: End
        type: end
      id: '1004'
      position: {x: 980, y: 280}
      type: custom
    viewport: {x: 0, y: 0, zoom: 1}
