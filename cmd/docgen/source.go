package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"strings"

	"github.com/samber/lo"
)

// source reads from the repository what no import could give: comments, and names that are not exported.
type source struct{ fs.FS }

// declarations returns those of a package, without its tests.
func (s source) declarations(folder string) (all []ast.Decl, err error) {
	for _, name := range lo.Must(fs.Glob(s, folder+"/*.go")) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		text, err := fs.ReadFile(s, name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		all = append(all, file.Decls...)
	}
	return all, nil
}

// find returns every node of one type below the roots.
func find[T, R ast.Node](roots ...R) (found []T) {
	for _, root := range roots {
		for node := range ast.Preorder(root) {
			if wanted, ok := node.(T); ok {
				found = append(found, wanted)
			}
		}
	}
	return found
}

// constant returns the literal that a package gives to a name.
func (s source) constant(folder, name string) (string, error) {
	declarations, err := s.declarations(folder)
	if err != nil {
		return "", err
	}
	for _, spec := range find[*ast.ValueSpec](declarations...) {
		if literals := find[*ast.BasicLit](spec); spec.Names[0].Name == name && len(literals) == 1 {
			return strings.Trim(literals[0].Value, `"`), nil
		}
	}
	return "", fmt.Errorf("%s has no constant %s", folder, name)
}
