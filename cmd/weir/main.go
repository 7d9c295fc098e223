// Command weir checks, queues, routes and delivers messages.
package main

import (
	"os"

	"github.com/weir/weir/internal/cli"
	_ "github.com/weir/weir/modules/standard"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
