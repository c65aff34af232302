page
said 'positive_quantity +[0-9]'
said '3 nodes, 128 partitions, settled'
test -s examples/out/orders.jsonl
prints '<title>' curl http://127.0.0.1:8420/
