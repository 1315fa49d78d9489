package cli

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"zoneroller/internal/text"
)

// plain makes text from the cluster, such as a webhook's message, one harmless line.
func plain(line string) string { return text.Plain(line) }

// plainLines is for errors, which have a line for each cause.
func plainLines(lines string) string {
	return strings.Join(lo.Map(strings.Split(lines, "\n"), func(line string, _ int) string { return plain(line) }), "\n")
}

// plainFields prepares a line of the console log.
func plainFields(fields map[string]any) error {
	for key, value := range fields {
		if line, ok := value.(string); ok {
			fields[key] = plain(line)
		}
	}
	return nil
}

// escapedJSON escapes what JSON allows in a string but a terminal obeys. Each write has to be whole JSON.
type escapedJSON struct{ out io.Writer }

func (e escapedJSON) Write(document []byte) (int, error) {
	escaped := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r > ' ' && text.Steers(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	_, err := e.out.Write(escaped)
	return len(document), err
}
