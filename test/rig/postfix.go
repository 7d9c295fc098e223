package rig

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	//go:embed postfix/main.cf
	postfixMain string
	//go:embed postfix/master.cf
	postfixMaster string
)

// Program finds a peer's program, also where it is outside a user's PATH.
func Program(name string) (string, error) {
	for _, dir := range []string{"", "/usr/sbin", "/usr/lib/postfix/sbin", "/usr/libexec/postfix"} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", name)
}

// HavePostfix returns why a private Postfix cannot be started, if it cannot.
func HavePostfix() error {
	if _, err := Program("postfix"); err != nil || os.Geteuid() == 0 {
		return err
	}
	return errors.New("a private Postfix needs root")
}

// StartPostfix runs a private Postfix that relays all mail. Every user must be
// able to reach dir. Settings are further lines for main.cf. Stop it with SIGTERM.
func StartPostfix(ctx context.Context, dir, listen, nextHop string, settings ...string) (*Process, error) {
	etc, log := filepath.Join(dir, "etc"), filepath.Join(dir, "postfix.log")
	fill := strings.NewReplacer("DIR", dir, "LISTEN", listen, "NEXT_PORT", Port(nextHop))
	postfix, err := Program("postfix")
	//nolint:gosec // Postfix reads these as its own user
	err = errors.Join(err, os.MkdirAll(etc, 0o755), os.MkdirAll(filepath.Join(dir, "spool"), 0o755),
		os.WriteFile(filepath.Join(etc, "main.cf"), []byte(fill.Replace(postfixMain)+strings.Join(settings, "\n")+"\n"), 0o644),
		os.WriteFile(filepath.Join(etc, "master.cf"), []byte(fill.Replace(postfixMaster)), 0o644))
	if err != nil {
		return nil, err
	}
	// This makes the spool. The master is then run directly, so that it stays our child.
	if err := Run(ctx, log, postfix, "-c", etc, "check"); err != nil {
		return nil, err
	}
	master, err := Program("master")
	if err != nil {
		return nil, err
	}
	p, err := Start(log, master, "-c", etc, "-d")
	if err != nil {
		return nil, err
	}
	return p, p.AwaitListener(listen)
}

// StartSMTPSink runs Postfix's smtp-sink with the given flags.
func StartSMTPSink(dir, listen string, flags ...string) (*Process, error) {
	program, err := Program("smtp-sink")
	if err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "-u", "nobody")
	}
	p, err := Start(filepath.Join(dir, "smtp-sink.log"), program, append(flags, listen, "512")...)
	if err != nil {
		return nil, err
	}
	return p, p.AwaitListener(listen)
}
