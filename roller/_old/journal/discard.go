package journal

// Discard is something that ends with a pod or a node.
type Discard struct {
	What string `json:"what"`
	// Rule says why it may, in words that follow "because".
	Rule string `json:"rule"`
	// Scratch is set when it is known to be of no worth, so that nobody had to consent.
	Scratch bool `json:"scratch,omitempty"`
}
