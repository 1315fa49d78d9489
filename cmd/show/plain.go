package show

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"zoneroller/internal/text"
)

// PlainLines is for errors, which have a line for each cause.
func PlainLines(lines string) string {
	return strings.Join(lo.Map(strings.Split(lines, "\n"), func(line string, _ int) string { return text.Plain(line) }), "\n")
}

// PlainFields prepares a line of the console log.
func PlainFields(fields map[string]any) error {
	for key, value := range fields {
		if line, ok := value.(string); ok {
			fields[key] = text.Plain(line)
		}
	}
	return nil
}

// EscapedJSON escapes what JSON allows in a string but a terminal obeys. Each write has to be whole JSON.
type EscapedJSON struct{ Out io.Writer }

func (e EscapedJSON) Write(document []byte) (int, error) {
	escaped := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r > ' ' && text.Steers(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	_, err := e.Out.Write(escaped)
	return len(document), err
}
