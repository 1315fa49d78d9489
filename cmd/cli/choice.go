package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	value   string
	allowed []string
}

func choose(allowed ...string) *choice { return &choice{value: allowed[0], allowed: allowed} }

func (c *choice) addTo(cmd *cobra.Command, name, shorthand, usage string) {
	cmd.Flags().VarP(c, name, shorthand, usage+" "+c.words())
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c *choice) words() string {
	last := len(c.allowed) - 1
	return strings.Join(c.allowed[:last], ", ") + " or " + c.allowed[last]
}

func (c *choice) is(word string) bool { return c.value == word }
func (c *choice) String() string      { return c.value }
func (c *choice) Type() string        { return "string" }

func (c *choice) Set(value string) error {
	value = strings.ToLower(strings.TrimSpace(value))
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("expected %s", c.words())
	}
	c.value = value
	return nil
}
