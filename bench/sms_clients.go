package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/weir/weir/internal/sms"
	"github.com/weir/weir/modules/smpp/simulator"
	"github.com/weir/weir/modules/smpp/wire"
	"github.com/weir/weir/test/rig"
)

// The clients are spare with the CPU, which they share with what they measure.
const (
	httpConnections = 128
	binds           = 4
	bindWindow      = 125
)

// letters is where texts are cut from, so that they differ and hardly compress.
var letters = func() string {
	text := make([]byte, 1<<20)
	for i := range text {
		text[i] = 'a' + byte(rand.N(26))
	}
	return string(text)
}()

func randomText() string { return letters[rand.N(len(letters)-100):][:100] }

// numberPrefix is one that the examples' tables know.
const numberPrefix = "999101"

func randomNumber() string { return numberPrefix + strconv.Itoa(100_000_000+rand.N(900_000_000)) }

// eachConnection shares the messages out among connections.
func eachConnection(ctx context.Context, address string, connections, messages int, send func(conn net.Conn, share int) error) error {
	return inParallel(ctx, connections, connections, func(ctx context.Context, n int) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		return send(conn, (messages+n)/connections)
	})
}

func sendHTTP(ctx context.Context, g gateway, messages int) error {
	const path = "GET /cgi-bin/sendsms?username=" + rig.SMSUser + "&password=" + rig.SMSPassword + "&from=Bakery&to=%2B"
	return eachConnection(ctx, g.http, httpConnections, messages, func(conn net.Conn, share int) (err error) {
		r := bufio.NewReader(conn)
		for ; share > 0 && err == nil; share-- {
			if _, err = conn.Write([]byte(path + randomNumber() + "&text=" + randomText() + " HTTP/1.1\r\nHost: gateway\r\n\r\n")); err == nil {
				err = readAccepted(r)
			}
		}
		return err
	})
}

func readAccepted(r *bufio.Reader) error {
	line, err := r.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 202")) {
		return fmt.Errorf("the answer was %q", line)
	}
	length := 0
	for err == nil && len(line) > len("\r\n") {
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return err
			}
		}
		line, err = r.ReadSlice('\n')
	}
	if err == nil {
		_, err = r.Discard(length)
	}
	return err
}

// sendSMPP returns a client that waits for every response, and for as many receipts if it asks for them.
func sendSMPP(registered uint8) func(context.Context, gateway, int) error {
	return func(ctx context.Context, g gateway, messages int) error {
		// Receipts come on any bind, so all stay until the last has come.
		ctx, finish := context.WithCancelCause(ctx)
		defer finish(nil)
		var left atomic.Int64
		left.Store(int64(messages * (1 + int(registered))))
		err := eachConnection(ctx, g.smpp, binds, messages, func(conn net.Conn, share int) error {
			return submitAll(simulator.NewConn(conn), share, registered, func() {
				if left.Add(-1) == 0 {
					finish(nil)
				}
			})
		})
		if left.Load() <= 0 {
			return nil
		}
		return err
	}
}

// submitAll calls heard for each response and receipt, until the connection ends.
func submitAll(c *simulator.Conn, share int, registered uint8, heard func()) error {
	if err := c.Bind(wire.BindTransceiver, wire.Bind{SystemID: rig.SMSUser, Password: rig.SMSPassword, Version: wire.Version34}); err != nil {
		return err
	}
	m := wire.Message{From: wire.Address{Type: sms.Alphanumeric, Text: "Bakery"}, To: []wire.Address{{Type: sms.International}}, Registered: registered}
	for room := bindWindow; ; heard() {
		for ; room > 0 && share > 0; room, share = room-1, share-1 {
			m.To[0].Text, m.Short = randomNumber(), randomText()
			c.SendMessage(wire.SubmitSM, &m)
		}
		switch p, err := c.Next(); {
		case err != nil:
			return err
		case p.Status != wire.OK:
			return p.Status
		case p.Command == wire.DeliverSM:
			c.Send(wire.Accept(p, ""))
		default:
			room++
		}
	}
}
