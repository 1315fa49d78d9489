package cli

import (
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"
)

// Process is what the program is given by its surroundings.
type Process struct {
	// Program is the name that it was started by, and Args are the rest.
	Program        string
	Args           []string
	Env            map[string]string
	Stdout, Stderr io.Writer

	// Kube and AWS, when set, replace the libraries' own configuration, and Transport carries the
	// requests of gates and notifications. The embedded world connects through them.
	Kube      *rest.Config
	AWS       *aws.Config
	Transport http.RoundTripper
	// Endpoint, when set, is handed the HTTP endpoint in place of a socket.
	Endpoint func(http.Handler)
}
