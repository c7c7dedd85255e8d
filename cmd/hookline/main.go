// Command hookline turns signed webhooks into agent runs, and delivers their results.
package main

import (
	"os"

	"github.com/hookline/hookline/internal/cli"
	"github.com/hookline/hookline/internal/gcpace"
)

func main() {
	gcpace.Start()
	os.Exit(cli.Main())
}
