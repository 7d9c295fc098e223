package listen

import (
	"context"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
)

// Handler serves a connection. When draining ends, it should finish what it has begun and return.
type Handler func(draining context.Context, conn net.Conn)

// Serve runs handle for each connection of a [Limit] listener, in the background.
// The function it returns waits for the handlers, and cuts their connections when its context ends.
func Serve(listener net.Listener, handle Handler, log *slog.Logger) (stop func(context.Context)) {
	draining, drain := context.WithCancel(context.Background())
	alive, cut := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(alive, func() { _ = conn.Close() })()
				defer func() {
					if cause := recover(); cause != nil {
						log.Error("a connection's handler panicked", "panic", cause, "stack", string(debug.Stack()))
					}
				}()
				handle(draining, conn)
			})
		}
	})
	return func(ctx context.Context) {
		_ = listener.Close()
		drain()
		defer context.AfterFunc(ctx, cut)()
		running.Wait()
	}
}
