package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestPagesAreCurrent(t *testing.T) {
	pages, err := render(os.DirFS("../.."))
	if err != nil || len(pages) < 2 {
		t.Fatalf("rendered %d pages: %v", len(pages), err)
	}
	for name, want := range pages {
		got, err := os.ReadFile(filepath.Join("../..", name))
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run `go run ./cmd/docgen`", name)
		}
	}
}
