package httpclient

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

const dialTimeout = 30 * time.Second

// ErrDenied marks an address that a DenyList holds.
var ErrDenied = errors.New("denied by --egress-deny")

// nat64 addresses reach the IPv4 address in their last four bytes.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// DenyList holds the ranges that may not be dialled. An empty one allows all.
type DenyList []netip.Prefix

// LinkLocal is the default: the ranges where clouds serve a machine's credentials.
func LinkLocal() DenyList {
	return DenyList{netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10")}
}

// ParseDenyList reads CIDR ranges and single addresses.
func ParseDenyList(entries []string) (DenyList, error) {
	list := make(DenyList, 0, len(entries))
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		prefix, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is neither an IP address nor a range such as 10.0.0.0/8", entry)
		}
		if addr := prefix.Addr(); addr.Is4In6() && prefix.Bits() >= 96 {
			prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
		}
		list = append(list, prefix)
	}
	return list, nil
}

// Check returns ErrDenied, wrapped, if dialling addr would reach a listed range.
func (d DenyList) Check(addr netip.Addr) error {
	// Prefix.Contains matches neither a zoned nor an IPv4-mapped address.
	addr = addr.WithZone("").Unmap()
	reached := addr
	switch {
	case nat64.Contains(addr):
		reached = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	case addr == netip.IPv4Unspecified():
		reached = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case addr == netip.IPv6Unspecified():
		reached = netip.IPv6Loopback()
	}
	for _, prefix := range d {
		if prefix.Contains(addr) || prefix.Contains(reached) {
			return fmt.Errorf("%s is in %s, which is %w", addr, prefix, ErrDenied)
		}
	}
	return nil
}

// Dialer checks each address after its name is resolved and before connecting,
// so that neither a DNS answer nor a redirect gets around the list.
func (d DenyList) Dialer() *net.Dialer {
	return &net.Dialer{
		Timeout: dialTimeout,
		Control: func(_, address string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return d.Check(target.Addr())
		},
	}
}
