// Command zoneroller replaces the outdated nodes of Auto Scaling groups and NodePools without stranding a pod.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/caarlos0/env/v11"

	"zoneroller/cmd/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Main(ctx, cli.Process{
		Program: filepath.Base(os.Args[0]), Args: os.Args[1:], Env: env.ToMap(os.Environ()),
		Stdout: os.Stdout, Stderr: os.Stderr,
	})
	stop()
	os.Exit(code)
}
