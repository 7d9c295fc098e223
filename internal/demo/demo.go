// Package demo is `weir run --demo`: a throw-away set-up and sample traffic for it.
package demo

import (
	"bytes"
	_ "embed"
	"errors"
	"net"
	"os"
	"path/filepath"
	"text/template"

	"github.com/weir/weir/internal/starter"
	"github.com/weir/weir/modules/smpp/simulator"
)

//go:embed demo.yaml
var configTemplate string

// Demo is a folder with a configuration in it.
type Demo struct {
	Dir, Config        string
	SMTP, API, NextHop string
	SMPP, Carrier      string

	stopCarrier func()
}

// New makes the folder and starts the carrier, until Close.
func New() (_ *Demo, err error) {
	d := new(Demo)
	if err := d.pickAddresses(); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := template.Must(template.New("").Parse(configTemplate)).Execute(&text, d); err != nil {
		return nil, err
	}
	if d.Dir, err = os.MkdirTemp("", "weir-demo-"); err != nil {
		return nil, err
	}
	d.Config = filepath.Join(d.Dir, "weir.yaml")
	if err = errors.Join(starter.WriteNew(d.Config, text.Bytes()), starter.MakePasswords(d.Dir)); err == nil {
		d.stopCarrier, err = simulator.Listen(d.Carrier, simulator.Carrier(playCarrier))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.Dir))
	}
	return d, nil
}

// Close stops the carrier and removes the folder.
func (d *Demo) Close() error {
	d.stopCarrier()
	return os.RemoveAll(d.Dir)
}

// pickAddresses takes the starter's ports where they are free, so that the demo also runs beside a real weir.
func (d *Demo) pickAddresses() error {
	for address, port := range map[*string]string{&d.SMTP: "2525", &d.API: "13013", &d.SMPP: "2775", &d.NextHop: "0", &d.Carrier: "0"} {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
		if err != nil {
			return err
		}
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return nil
}
