# Reads new charges from a Stripe-style API. Try it, twice: the second run finds nothing new.
#   gridnode fake &
#   GRIDNODE_SECRET_STRIPE_KEY=sk_test_1 gridnode run examples/stripe.yaml
name: stripe

params:
  api: {default: "http://127.0.0.1:8419"}

source:
  http:
    url: ${params.api}/stripe/v1/charges
    auth: {bearer: "${secrets.STRIPE_KEY}"}
    query: {limit: 100, "created[gte]": "${watermark}"}
    records: $.data
    # The cursor is the id of the last record.
    paginate: {by: cursor, from: "$.data[-1].id", param: starting_after, while: body.has_more}
    rate_limit: 25/s

incremental: {field: created, format: unix}

schema:
  id: {type: string, required: true}
  created: {type: timestamp, format: unix}
  amount: int

steps:
  - filter: status == "succeeded"
  - set: {amount: amount * 0.01, email: billing_details.email}
  - select: [id, created, amount, currency, email]

# Each feed carries only what is new, so each has a file of its own.
targets:
  - file: {path: "out/charges-${feed.id}.csv"}
