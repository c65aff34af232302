# Follows a GraphQL cursor, and writes the orders and their priced lines to two files.
#   gridnode fake &
#   gridnode run examples/graphql.yaml
name: graphql

params:
  api: {default: "http://127.0.0.1:8419"}

source:
  http:
    url: ${params.api}/graphql
    body:
      query: |
        query($first: Int!, $after: String) {
          orders(first: $first, after: $after) {
            nodes { id createdAt lines { sku quantity } }
            pageInfo { endCursor hasNextPage }
          }
        }
      variables: {first: 50, after: "${cursor}"}
    records: $.data.orders.nodes
    paginate: {by: cursor, from: $.data.orders.pageInfo.endCursor, while: body.data.orders.pageInfo.hasNextPage}
    # GraphQL reports errors with status 200.
    on_response: [{when: body.errors != null, do: fail}]

schema:
  id: {type: int, required: true}
  created_at: {type: timestamp, from: createdAt}

targets:
  - file: {path: out/graphql-orders.jsonl}
    steps: [{drop: lines}]
  - file: {path: out/graphql-lines.csv}
    steps:
      - explode: {field: lines, as: line}
      - set: {order_id: id, sku: line.sku, quantity: line.quantity}
      - lookup: {file: products.csv, key: sku, fields: {product: name, price: price}}
      - set: {total: quantity * price}
      - select: [order_id, sku, product, quantity, total]
