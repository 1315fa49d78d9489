package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// reasonKind is one block of codes.
type reasonKind struct {
	Heading string
	Rows    []reasonRow
}

type reasonRow struct {
	Codes           []string
	Meaning, Remedy string
}

// reasons fails for a code that has no explanation.
func (s source) reasons() (kinds []reasonKind, err error) {
	declarations, err := s.declarations("internal/reason")
	for _, block := range find[*ast.GenDecl](declarations...) {
		kind := reasonKind{Heading: sentence(block.Doc.Text())}
		for _, spec := range find[*ast.ValueSpec](block) {
			if spec.Type == nil || types.ExprString(spec.Type) != "Code" {
				continue
			}
			meaning, remedy, _ := strings.Cut(spec.Comment.Text(), "Fix:")
			row := reasonRow{[]string{spec.Names[0].Name}, sentence(meaning), sentence(remedy)}
			if kind.Heading == "" || row.Meaning == "" {
				return nil, fmt.Errorf("the reason %s is not explained: see internal/reason/codes.go", spec.Names[0])
			}
			kind.add(row)
		}
		if len(kind.Rows) > 0 {
			kinds = append(kinds, kind)
		}
	}
	return kinds, err
}

func (k *reasonKind) add(row reasonRow) {
	if i := slices.IndexFunc(k.Rows, func(r reasonRow) bool { return r.Meaning == row.Meaning && r.Remedy == row.Remedy }); i >= 0 {
		k.Rows[i].Codes = append(k.Rows[i].Codes, row.Codes...)
		return
	}
	k.Rows = append(k.Rows, row)
}

func sentence(comment string) string { return strings.TrimSuffix(strings.TrimSpace(comment), ".") }
