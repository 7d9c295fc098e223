package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/modules/smtp"
	"github.com/weir/weir/test/rig"
)

const mailConnections = 20

// relayConfig has the defaults throughout, the log of each message included.
func relayConfig(listen, nextHop string) string {
	return fmt.Sprintf("sources: {in: {type: smtp, listen: %q, to: [out]}}\nsinks: {out: {type: smtp, address: %q}}\n", listen, nextHop)
}

// mailLoad is what smtp-source sends.
type mailLoad struct{ size, messages int }

func (b *bench) mail(ctx context.Context) error {
	if err := rig.HavePostfix(); err != nil {
		return err
	}
	// The counts give each contender a few seconds.
	for _, c := range []struct{ size, postfix, weir int }{{4 << 10, 3000, 50000}, {100 << 10, 2000, 10000}} {
		slow, fast := mailLoad{c.size, c.postfix}, mailLoad{c.size, c.weir}
		title := fmt.Sprintf("Mail of %v: smtp-source (%d connections), the relay, smtp-sink", weir.Size(c.size), mailConnections)
		err := b.compare(ctx, title,
			contender{"Postfix", slow.throughPostfix},
			contender{"weir", func(ctx context.Context, dir string) (sample, error) { return fast.throughWeir(ctx, dir, b.weir) }},
			contender{"no relay at all", fast.direct})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l mailLoad) throughPostfix(ctx context.Context, dir string) (sample, error) {
	listen, nextHop := rig.FreeAddress(), rig.FreeAddress()
	postfix, err := rig.StartPostfix(ctx, dir, listen, nextHop)
	if err != nil {
		return sample{}, err
	}
	defer postfix.Kill()
	return l.send(ctx, dir, listen, nextHop, postfix.CPU, func() error { return nil })
}

func (l mailLoad) throughWeir(ctx context.Context, dir, binary string) (sample, error) {
	listen, nextHop := rig.FreeAddress(), rig.FreeAddress()
	daemon, err := rig.StartWeir(binary, dir, relayConfig(listen, nextHop))
	if err != nil {
		return sample{}, err
	}
	s, err := l.send(ctx, dir, listen, nextHop, daemon.CPU, daemon.AwaitSinks)
	return s, errors.Join(err, daemon.Stop(syscall.SIGTERM))
}

func (l mailLoad) direct(ctx context.Context, dir string) (sample, error) {
	address := rig.FreeAddress()
	return l.send(ctx, dir, address, address, noCPU, func() error { return nil })
}

// send is timed to the last delivery, at which smtp-sink ends by itself.
func (l mailLoad) send(ctx context.Context, dir, to, nextHop string, cpu func() time.Duration, ready func() error) (sample, error) {
	sink, err := rig.StartSMTPSink(dir, nextHop, "-M", strconv.Itoa(l.messages))
	if err != nil {
		return sample{}, err
	}
	defer sink.Kill()
	program, err := rig.Program("smtp-source")
	if err = errors.Join(err, ready()); err != nil {
		return sample{}, err
	}
	return timed(l.messages, cpu, func() error {
		source, err := rig.Start(filepath.Join(dir, "smtp-source.log"), program, "-d", "-s", strconv.Itoa(mailConnections),
			"-m", strconv.Itoa(l.messages), "-l", strconv.Itoa(l.size), "-f", "from@example.com", "-t", "to@example.net", to)
		if err != nil {
			return err
		}
		defer source.Kill()
		return sink.Wait(ctx)
	})
}

func (b *bench) mailBacklog(ctx context.Context) error {
	listen, nextHop := rig.FreeAddress(), rig.FreeAddress()
	return b.backlog(ctx, backlogRun{
		title: "mails of 4 KiB", config: relayConfig(listen, nextHop),
		fill: func(ctx context.Context) error { return b.sendRandomMail(ctx, listen) },
		startNextHop: func(dir string) (func(), error) {
			sink, err := rig.StartSMTPSink(dir, nextHop)
			return sink.Kill, err
		},
	})
}

// sendRandomMail sends bodies that hardly compress, unlike those of smtp-source.
func (b *bench) sendRandomMail(ctx context.Context, address string) error {
	settings := config.Defaults[smtp.SinkSettings]()
	settings.Address = weir.Address{Network: "tcp", Addr: address}
	client, err := smtp.SMTP.NewSink(settings, weir.Env{Hostname: "localhost"})
	if err != nil {
		return err
	}
	return inParallel(ctx, mailConnections, b.queued, func(ctx context.Context, n int) error {
		noise := make([]byte, 52*57)
		_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24)}).Read(noise)
		content := fmt.Appendf(make([]byte, 0, 4200), "From: from@example.com\r\nSubject: %d\r\n\r\n", n)
		for line := range slices.Chunk(noise, 57) {
			content = append(base64.StdEncoding.AppendEncode(content, line), "\r\n"...)
		}
		results, err := client.Deliver(ctx, &weir.Message{From: "from@example.com", To: []weir.Recipient{{Address: "to@example.net"}}, Content: weir.Bytes(content)})
		if err == nil && results[0].Err != nil {
			return results[0].Err
		}
		return err
	})
}
