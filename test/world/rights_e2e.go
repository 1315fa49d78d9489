//go:build e2e

package world

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	authentication "k8s.io/api/authentication/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Rights decides who the product is to a real API server, where it is otherwise an administrator.
type Rights struct {
	*remote

	guard         sync.Mutex
	header, value string
	denied        []string
}

// Restrict must come before any roller or command starts.
func (w *World) Restrict() *Rights {
	r := &Rights{remote: w.plane.(*remote)}
	w.plane = r
	return r
}

// OfServiceAccount gives every request from now on a fresh token of an account in the roller's namespace.
func (r *Rights) OfServiceAccount(name string) {
	client, err := kubernetes.NewForConfigAndClient(&rest.Config{Host: r.host}, r.client)
	request := &authentication.TokenRequest{}
	if err == nil {
		request, err = client.CoreV1().ServiceAccounts(RollerNamespace).CreateToken(r.world.ctx, name, request, meta.CreateOptions{})
	}
	if err != nil {
		r.world.Fault("no token for %s: %v", name, err)
		panic(abandon{})
	}
	r.become("Authorization", "Bearer "+request.Status.Token)
}

// OfUser makes every request from now on that of a person.
func (r *Rights) OfUser(name string) { r.become("Impersonate-User", name) }

func (r *Rights) become(header, value string) {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.header, r.value = header, value
}

// Denied returns the requests that were answered 401 or 403 since it was last called.
func (r *Rights) Denied() (requests []string) {
	r.guard.Lock()
	defer r.guard.Unlock()
	requests, r.denied = r.denied, nil
	return requests
}

// api relies on client-go, which adds the administrator's token only to a request that has none.
func (r *Rights) api() http.RoundTripper {
	return transport(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		r.guard.Lock()
		request.Header.Set(r.header, r.value)
		r.guard.Unlock()
		response, err := r.remote.api().RoundTrip(request)
		if err == nil && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusUnauthorized) {
			r.guard.Lock()
			defer r.guard.Unlock()
			r.denied = append(r.denied, request.Method+" "+request.URL.Path)
		}
		return response, err
	})
}

// Helm starts helm from PATH, as an administrator, on the roller's namespace. Wait for it with the result.
func (r *Rights) Helm(args ...string) (wait func()) {
	return r.administer("helm", append(args, "--namespace", RollerNamespace)...)
}

// Apply pipes helm template, with these arguments, into kubectl apply.
func (r *Rights) Apply(args ...string) {
	const pipeline = `set -o pipefail; helm template "$@" | kubectl apply -f -`
	r.administer("bash", append([]string{"-c", pipeline, "bash", "--namespace", RollerNamespace}, args...)...)()
}

// Try runs kubectl or helm to its end, as an administrator unless it impersonates, and reports whether it succeeded.
func (r *Rights) Try(program string, args ...string) (output string, ok bool) {
	var said lockedBuffer
	var err error
	r.world.unlocked(func() { err = r.run(program, append([]string{"--namespace", RollerNamespace}, args...), &said) })
	return said.String(), err == nil
}

func (r *Rights) administer(program string, args ...string) (wait func()) {
	w := r.world
	var output lockedBuffer
	done := make(chan error, 1)
	w.running.Go(func() { done <- r.run(program, args, &output) })
	return func() {
		var err error
		if w.unlocked(func() { err = <-done }); err != nil {
			w.Fault("%s %v: %v\n%s", program, args, err, &output)
			panic(abandon{})
		}
	}
}

func (r *Rights) run(program string, args []string, output io.Writer) error {
	address, closeFront := front(r.remote.api().RoundTrip, r.host)
	defer closeFront()
	config := filepath.Join(r.dir, "helm-kubeconfig")
	if err := os.WriteFile(config, fmt.Appendf(nil, kubeconfig, address), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(r.world.ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + r.dir, "KUBECONFIG=" + config, "PATH=" + os.Getenv("PATH")}, output, output
	return cmd.Run()
}
