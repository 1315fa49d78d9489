package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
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

func TestAReasonNeedsItsExplanation(t *testing.T) {
	for declared, explained := range map[string]bool{
		"// Warnings.\nconst (\nNew Code = `New` // It is new. Fix: Wait.\n)": true,
		"// Warnings.\nconst (\nNew Code = `New`\n)":                          false,
		"const New Code = `New` // It is new.":                                false,
	} {
		kinds, err := source{fstest.MapFS{"internal/reason/new.go": {Data: []byte("package reason\n" + declared)}}}.reasons()
		if (err == nil) != explained || explained && kinds[0].Rows[0].Remedy != "Wait" {
			t.Errorf("%q gives %v, %v", declared, kinds, err)
		}
	}
}

func TestAnObjectNeedsItsRow(t *testing.T) {
	o, err := source{fstest.MapFS{"cmd/show/new.go": {Data: []byte("package show\ntype New struct { N int `json:\"n\"` }")}}}.objects()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := o.allShown(); err == nil {
		t.Error("an object that no table shows is passed over")
	}
}
