GRIDNODE_SECRET_WAREHOUSE=sqlite:warehouse.db node
gridnode apply "$BLOCKS/events.yaml"
printf 'id,kind\n1,click\n2,view\n' >events.csv
page
eventually prints '"succeeded"' gridnode feeds --json
