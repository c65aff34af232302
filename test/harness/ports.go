package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// Ports come from below the range that kernels give to outgoing connections,
// so none is taken while its node is down.
const (
	firstPort = 12000
	blockSize = 4
	blocks    = 5000
)

// Addresses reserves three loopback addresses until the test ends. A listener
// on the first port of their block is the reservation: other test processes see
// it, and the kernel drops it if this one dies.
func Addresses(t T) [blockSize - 1]string {
	t.Helper()
	var addresses [blockSize - 1]string
	for _, block := range rand.Perm(blocks) {
		base := firstPort + block*blockSize
		reservation, err := net.Listen("tcp", loopback(base))
		if err != nil {
			continue
		}
		usable := true
		for i := range addresses {
			addresses[i] = loopback(base + 1 + i)
			usable = usable && isFree(addresses[i])
		}
		if usable {
			t.Cleanup(func() { reservation.Close() })
			return addresses
		}
		reservation.Close()
	}
	t.Fatalf("no free loopback ports from %d to %d", firstPort, firstPort+blocks*blockSize)
	return addresses
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func isFree(address string) bool {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	udp.Close()
	return true
}
