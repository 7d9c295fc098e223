package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
)

// The ports lie below those that the kernel gives to outgoing connections, so
// that one stays free while its server is down.
const firstPort, ports = 20000, 12000

var nextPort = func() *atomic.Int32 {
	next := new(atomic.Int32)
	next.Store(rand.Int32N(ports))
	return next
}()

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() string {
	for range ports {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+nextPort.Add(1)%ports)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	panic("no loopback port is free")
}

// Port returns the port of an address.
func Port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
