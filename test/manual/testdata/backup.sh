node --pipelines examples
empty=http://127.0.0.1:8430
gridnode serve --http 127.0.0.1:8430 --gossip 127.0.0.1:0 --peer 127.0.0.1:0 &
gridnode health --ready --wait 1m --url $empty
eventually gridnode pipelines orders
page
prints 'name: orders' gridnode pipelines orders --url $empty
