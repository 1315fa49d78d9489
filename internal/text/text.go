// Package text keeps what others wrote, such as a group's name or a webhook's message, from being taken for more than text.
package text

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/samber/lo"
)

// Steers reports whether a character can move a terminal's cursor, or reorder the text around it.
func Steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain makes text one harmless line.
func Plain(text string) string {
	return strings.Map(func(r rune) rune { return lo.Ternary(Steers(r), ' ', r) }, text)
}

var shellWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Quote makes a name one word of a command that is to be pasted into a shell.
func Quote[Name ~string](name Name) string {
	if shellWord.MatchString(string(name)) {
		return string(name)
	}
	return "'" + strings.ReplaceAll(string(name), "'", `'\''`) + "'"
}
