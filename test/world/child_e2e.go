//go:build e2e

package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/samber/lo"
)

const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "world",
"clusters": [{"name": "world", "cluster": {"server": %q}}],
"contexts": [{"name": "world", "context": {"cluster": "world"}}]}`

// execute runs the real binary, which finds the cluster through KUBECONFIG and signs in through IRSA.
func (r *remote) execute(ctx context.Context, p *process) int {
	code, err := r.spawn(ctx, p)
	if err != nil {
		_, _ = fmt.Fprintln(p.stderr, "running the binary:", err)
	}
	return code
}

func (r *remote) spawn(ctx context.Context, p *process) (int, error) {
	kubeURL, closeKube := front(p.kube, r.host)
	defer closeKube()
	awsURL, closeAWS := front(p.aws, "http://aws.invalid")
	defer closeAWS()
	home, err := os.MkdirTemp(r.dir, "home")
	if err != nil {
		return -1, err
	}
	config, token := filepath.Join(home, "kubeconfig"), filepath.Join(home, "token")
	if err := errors.Join(os.WriteFile(config, fmt.Appendf(nil, kubeconfig, kubeURL), 0o600), os.WriteFile(token, []byte("token"), 0o600)); err != nil {
		return -1, err
	}
	env := lo.Assign(map[string]string{
		"HOME": home, "KUBECONFIG": config, "AWS_ENDPOINT_URL": awsURL, "AWS_ENDPOINT_URL_STS": awsURL,
		"AWS_ROLE_ARN": "arn:aws:iam::111122223333:role/zoneroller", "AWS_WEB_IDENTITY_TOKEN_FILE": token,
	}, p.env)
	cmd := exec.CommandContext(p.alive, cmp.Or(p.program, r.binary), p.args...)
	// A kill takes the program's own children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = lo.MapToSlice(env, func(name, value string) string { return name + "=" + value })
	cmd.Stdout, cmd.Stderr = p.stdout, p.stderr
	if err := cmd.Start(); err != nil {
		return -1, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	_ = cmd.Wait() // the exit code says it all
	return cmd.ProcessState.ExitCode(), nil
}

// front puts a transport on a loopback port. Its errors become dropped connections.
func front(t transport, upstream string) (address string, stop func()) {
	target := lo.Must(url.Parse(upstream))
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: t,
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	return server.URL, func() {
		server.CloseClientConnections()
		server.Close()
	}
}
