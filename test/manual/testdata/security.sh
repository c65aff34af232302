# Off loopback, a node tells the others the machine's private address.
ip link add eth0 type veth peer name eth1
ip address add 10.0.0.1/24 dev eth0
ip link set eth0 up
ip link set eth1 up
ip route add default dev eth0
page
gridnode health --ready --wait 1m --url http://10.0.0.1:8420
gridnode status --token-file token
prints 401 curl --no-fail-with-body http://127.0.0.1:8420/v1/cluster
