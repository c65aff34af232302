node
gridnode apply examples/orders.yaml

# The page's last three commands are alternatives, so each gets a feed of its own as ID.
new_feed() {
	id=$(command gridnode submit orders)
	prints '"succeeded"' curl "localhost:8420/v1/feeds/$id?wait=1m"
}
gridnode() {
	command gridnode "${@/#ID/$id}"
	if [ "$1" = replay ]; then new_feed; fi
}
new_feed
page
said positive_quantity
test -s bad.xlsx
