package gate

import (
	"regexp"
	"slices"
	"strings"
)

// Prometheus's parser comes only with its whole server, so a query is read just far enough to find its operators.
// A token is a comment, a string, a list of label matchers, a comparison, a word, or any other character.
var token = regexp.MustCompile(`#.*|` + quoted + `|\{(?:` + quoted + `|[^}])*\}|[<>=!]=|[\w:.]+|\S`)

const quoted = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`"

// expression is a query, or a part of one, in tokens. Each keeps the space before it.
type expression []string

func parseExpression(query string) (e expression) {
	end := 0
	for _, span := range token.FindAllStringIndex(query, -1) {
		if query[span[0]] != '#' {
			e = append(e, query[end:span[1]])
		}
		end = span[1]
	}
	return e
}

func (e expression) String() string { return strings.TrimSpace(strings.Join(e, "")) }

func (e expression) is(i int, wanted ...string) bool {
	return i >= 0 && i < len(e) && slices.Contains(wanted, strings.ToLower(strings.TrimSpace(e[i])))
}

// operator returns the expression without enclosing parentheses, and the position of its outermost operator or -1.
// It follows PromQL's precedence: "or" binds loosest, then "and" and "unless", then comparisons.
func (e expression) operator() (expression, int) {
	for _, operators := range [][]string{{"or"}, {"and", "unless"}, {"<", ">", "<=", ">=", "==", "!="}} {
		if i := e.lastOutermost(operators...); i >= 0 {
			return e, i
		}
	}
	if last := len(e) - 1; last > 0 && e.lastOutermost("(") == 0 && e.is(last, ")") {
		return e[1:last].operator()
	}
	return e, -1
}

// lastOutermost finds the last of the wanted tokens outside all parentheses, or gives -1.
func (e expression) lastOutermost(wanted ...string) int {
	found, depth := -1, 0
	for i := range e {
		if depth == 0 && e.is(i, wanted...) {
			found = i
		}
		switch {
		case e.is(i, "("):
			depth++
		case e.is(i, ")"):
			depth--
		}
	}
	return found
}

// filters reports whether the outermost comparison drops the samples that fail it, as "lag < 10" does, instead of
// giving them the value zero, as "lag < bool 10" does. Where in doubt it says no, so that a zero closes the gate.
func (e expression) filters() bool {
	switch e, i := e.operator(); {
	case i < 0:
		return false
	case e.is(i, "or"):
		return e[:i].filters() && e[i+1:].filters()
	case e.is(i, "and", "unless"):
		return e[:i].filters() // The values come from the left.
	default:
		return i+1 < len(e) && !e.is(i+1, "bool")
	}
}

// conditions are queries that show what the expression's filters drop: a series that fails has another value than 1.
// A filter inside a function, as in "count(up == 1) > 2", is meant to drop series, and is none.
func (e expression) conditions() []string {
	e, i := e.operator()
	if i < 0 {
		return nil
	}
	left := e[:i]
	matching, right := e[i+1:].cutMatching()
	switch {
	case e.is(i, "or"):
		return slices.Concat(excused(left, matching, right), excused(right, matching, left))
	case e.is(i, "and"):
		return slices.Concat(left.conditions(), right.conditions())
	case e.is(i, "unless") && left.filters():
		return excused(left, matching, right)
	case e.is(i, "unless"):
		// In "up unless lag > 10", the right side is the condition.
		return []string{"((" + left.String() + ") and " + matching + "(" + right.String() + ")) * 0"}
	case e.is(i+1, "bool"):
		return left.conditions()
	}
	return append(left.conditions(), e[:i+1].String()+" bool "+e[i+1:].String())
}

// excused are the conditions of e, for the series that by does not have.
func excused(e expression, matching string, by expression) (conditions []string) {
	for _, condition := range e.conditions() {
		conditions = append(conditions, "("+condition+") unless "+matching+"("+by.String()+")")
	}
	return conditions
}

// cutMatching takes "on (...)" or "ignoring (...)" off the right side of an operator.
func (e expression) cutMatching() (matching string, rest expression) {
	if e.is(0, "on", "ignoring") {
		for i := range e {
			if e.is(i, ")") {
				return e[:i+1].String() + " ", e[i+1:]
			}
		}
	}
	return "", e
}
