// Command hookline turns signed webhooks into agent runs, and delivers their results.
package main

import (
	"os"

	"github.com/hookline/hookline/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
