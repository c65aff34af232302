page
test -s pipeline.schema.json
eventually gridnode pipelines orders --url http://127.0.0.1:8422
