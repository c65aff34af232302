node
gridnode apply "$BLOCKS/orders.yaml"
gridnode submit orders --wait
page
grep -q '^1001,' export.csv
