package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// printed are the packages whose JSON the commands print.
var printed = []string{"cmd/cli", "cmd/doctor", "cmd/show", "internal/history", "internal/reason", "internal/status"}

// objects holds the fields of each struct with JSON tags, by its package and name.
type objects struct {
	fields map[string][]*ast.Field
	// hidden are the fields of status.Group that show.ForPeople clears.
	hidden []string
	shown  map[string]bool
}

func (s source) objects() (*objects, error) {
	o := &objects{fields: map[string][]*ast.Field{}, shown: map[string]bool{}}
	for _, folder := range printed {
		declarations, err := s.declarations(folder)
		if err != nil {
			return nil, err
		}
		for _, spec := range find[*ast.TypeSpec](declarations...) {
			if fields := find[*ast.Field](spec); slices.ContainsFunc(fields, func(f *ast.Field) bool { return jsonName(f) != "" }) {
				o.fields[path.Base(folder)+"."+spec.Name.Name] = fields
			}
		}
		for _, function := range find[*ast.FuncDecl](declarations...) {
			if function.Name.Name == "ForPeople" {
				o.hidden = lo.Map(find[*ast.SelectorExpr](function.Body), func(e *ast.SelectorExpr, _ int) string { return "status.Group." + e.Sel.Name })
			}
		}
	}
	return o, nil
}

func jsonName(f *ast.Field) string {
	name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(lo.FromPtr(f.Tag).Value, "`")).Get("json"), ",")
	return strings.TrimPrefix(name, "-")
}

// names returns an object's fields, with those of what it embeds.
func (o *objects) names(object string) (names []string, err error) {
	if o.shown[object] = true; o.fields[object] == nil {
		return nil, fmt.Errorf("no command prints a %s", object)
	}
	for _, f := range o.fields[object] {
		if len(f.Names) > 0 {
			names = append(names, lo.Ternary(slices.Contains(o.hidden, object+"."+f.Names[0].Name), "", jsonName(f)))
			continue
		}
		embedded := types.ExprString(f.Type)
		if pkg, _, _ := strings.Cut(object, "."); !strings.Contains(embedded, ".") {
			embedded = pkg + "." + embedded
		}
		more, unknown := o.names(embedded)
		names, err = append(names, more...), cmp.Or(err, unknown)
	}
	return names, err
}

// allShown fails if a table has left an object out.
func (o *objects) allShown() (string, error) {
	if left := lo.Without(lo.Keys(o.fields), lo.Keys(o.shown)...); len(left) > 0 {
		return "", fmt.Errorf("the table of JSON fields leaves out %s", left)
	}
	return "", nil
}
