package rig

import (
	_ "embed"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:embed kannel/kannel.conf
var kannelConfig string

// The login that Kannel uses towards its SMSC, and asks of sendsms.
const (
	SMSUser     = "bakery"
	SMSPassword = "rye4321"
)

// Kannel is a private bearerbox and smsbox, with the file store.
type Kannel struct {
	bearerbox, smsbox *Process
}

// HaveKannel returns why Kannel cannot be started, if it cannot.
func HaveKannel() error {
	_, err := Program("bearerbox")
	return err
}

// StartKannel returns once Kannel is bound to the SMSC over SMPP. Groups are added to its configuration.
func StartKannel(dir, sendsms, smsc, groups string) (*Kannel, error) {
	admin, box, path := FreeAddress(), FreeAddress(), filepath.Join(dir, "kannel.conf")
	fill := strings.NewReplacer("DIR", dir, "ADMIN_PORT", Port(admin), "BOX_PORT", Port(box), "SMSC_PORT", Port(smsc), "SENDSMS_PORT", Port(sendsms))
	if err := os.WriteFile(path, []byte(fill.Replace(kannelConfig)+groups), 0o600); err != nil {
		return nil, err
	}
	start := func(name, awaited string) (*Process, error) {
		program, err := Program(name)
		if err != nil {
			return nil, err
		}
		p, err := Start(filepath.Join(dir, name+".log"), program, "-v", "4", path)
		if err != nil {
			return nil, err
		}
		return p, p.Await(func() error { return kannelSays(admin, awaited) })
	}
	bearerbox, err := start("bearerbox", "(online ")
	if err != nil {
		return nil, err
	}
	smsbox, err := start("smsbox", "smsbox:")
	if err != nil {
		bearerbox.Kill()
		return nil, err
	}
	return &Kannel{bearerbox, smsbox}, nil
}

func kannelSays(admin, text string) error {
	response, err := http.Get("http://" + admin + "/status.txt?password=local")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	status, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(status), text) {
		return errors.New(string(status))
	}
	return err
}

// CPU returns the time that both programs have used so far.
func (k *Kannel) CPU() time.Duration { return k.bearerbox.CPU() + k.smsbox.CPU() }

// Kill ends both programs at once.
func (k *Kannel) Kill() {
	k.smsbox.Kill()
	k.bearerbox.Kill()
}
